"""Find, start and talk to a daemon, importing only the standard library at start-up.

`project` finds the state folder, and `address` derives the socket and the lock from it. `launch`
starts a daemon, `connection` carries JSON-RPC, and `control` inspects or stops a daemon.
"""
