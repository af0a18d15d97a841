"""`muscle mcp`, which offers the daemon's operations to coding agents as MCP tools.

`handshake` answers a host's opening requests. Then `server` takes a call, `tools` maps it to an
operation, `access` checks that it is allowed, and `bounds` shortens the result. Only `server`
imports the SDK, which takes a second to load.
"""
