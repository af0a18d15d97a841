"""The daemon's process and its socket.

`daemon` starts the process and decides when it ends. A request arrives through `listener`, is
parsed by `rpc`, and is validated and run by `dispatch`. `catalog` describes operations to clients.
"""
