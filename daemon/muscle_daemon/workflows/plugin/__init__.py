"""The plugin for Claude Code and Codex: its files, its installation and its health."""
