"""Lanes: pieces of work that one writer at a time carries on, and the directives between them.

`situation` compares a Lane with its checkout and builds its `brief`. `handover`, `saving` and
`closing` change a Lane if `ownership` allows it, and `records` stores every `checkpoint`.
`bookmarks` follows its writers' transcripts, from which `requests` quotes the user. `overlaps`
compares worktrees. `exchange` and `shared` carry a Lane to other clones as a `portable` file.
"""
