"""The formats of Claude Code and Codex, which are called hosts.

`payloads` parses what their hooks send, and `plugin_bundle` builds the plugin's files. To import
transcripts, `worker` feeds the lines that `archive` finds to `activity`, which makes table rows.
`dialogue` picks out what was said, for the brief of a Lane.
"""

HUGE_BYTES = 20_000
"""The size from which a command's output is large enough to be worth a filter."""
