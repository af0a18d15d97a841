"""Access to the operating system, the user's settings and secrets, for every package above.

`process` runs programs, `recording` captures the output of a project's tools, and `workers` calls
functions in other processes. `configuration` merges the files that `settings_file` reads, leaving
out what `trust` has not approved. `secrets` finds credentials and `masking` hides them.
"""
