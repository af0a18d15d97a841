"""The types and output parsers that every language's `tools.py` builds on.

`tool` describes a command and where it runs. `diagnostics` and `test_results` parse the command's
output, and `fail_fast` tells whether a test run may have stopped early.
"""
