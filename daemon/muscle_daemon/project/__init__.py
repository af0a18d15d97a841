"""Implement the commands that manage a project itself, from `init` to `uninstall`.

`setup` creates and removes `.muscle/`, and `adoption` imports one from the original MUSCLE.
`status` and `doctor` report on a project, `backups` restores its database, and `cleanup` bounds
what it accumulates. The operations on settings, jobs and the change feed are in `api`.
"""
