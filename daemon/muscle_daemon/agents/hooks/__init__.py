"""Answer the hooks of Claude Code and Codex.

`events` takes each event and passes it to `briefing`, `edits`, `stop_gate` or the `lane_` modules,
whose answers `messages` puts into words. `conversations` remembers what each session was told, and
`after_turn` learns from the agent's fixes in the background.
"""
