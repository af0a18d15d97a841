"""Shorten the output of commands without hiding a failure.

`definitions` parses the filters and `shortening` chooses those that are trusted. `running` passes
them to `worker`, a separate process in which `cutting` drops lines. `verifying` runs their tests.
"""
