"""`muscle lsp`, which shows findings in any editor that speaks the Language Server Protocol.

`server` sends each buffer to the daemon, and `shapes` turns the findings into the protocol's types.
"""
