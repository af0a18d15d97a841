"""Connect muscle to coding agents, git and editors.

`hooks` answers the hooks of Claude Code and Codex, and `plugin` installs those hooks. `git_hooks`
reviews each commit, `watch` reviews each save, and `buffers` finds problems in an editor's text.
"""
