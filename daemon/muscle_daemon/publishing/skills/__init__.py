"""Install skills, the block and the MCP entry for coding tools, so that it can all be undone.

`tools` says where each tool looks, and `tool_files` lists the files it needs, with skills read by
`sources` and `folders`. For each command, `installing` has `planning` compare those with the
receipt and the disk, and `applying` makes all the changes or none.
"""
