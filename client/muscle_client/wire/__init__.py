"""Find, start and talk to a daemon, using only the standard library.

`project` finds the state folder, and `address` derives the socket and the lock from it. `launch`
starts a daemon, `connection` carries JSON-RPC, and `control` inspects or stops a daemon.
"""
