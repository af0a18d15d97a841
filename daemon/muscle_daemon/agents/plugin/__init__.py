"""Install the plugin into Claude Code and Codex, and check that it works.

`installation` writes the files and registers them through `hosts`, which runs each host's own
program. `health` supplies the plugin's items in `muscle doctor`.
"""
