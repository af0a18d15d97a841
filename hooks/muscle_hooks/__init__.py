"""`muscle-hook`, the program that coding agents run at every prompt and edit.

`hook` forwards the payload to the project's daemon and prints the answer. If the daemon does not
answer, `detour` queues the event on disk. `original` reads the options of `muscle _host-hook`.
"""
