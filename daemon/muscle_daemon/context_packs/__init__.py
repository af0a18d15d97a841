PACK_MARK = "# Context pack"
"""The first line of every context pack."""
