"""The operations for hooks, the plugin, git hooks, `watch` and editors."""
