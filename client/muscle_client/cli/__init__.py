"""The `muscle` command line.

`main` has `tree` build the typed command from the catalog, `invoke` sends it to the daemon, and
`output` prints the result. `local` holds the commands that the client implements itself.
"""
