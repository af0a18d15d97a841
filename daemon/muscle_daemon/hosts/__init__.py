HUGE_BYTES = 20_000
"""From this size on, a command's output is worth a filter."""
