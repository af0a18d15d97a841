"""Find the calls, names and imports that a change breaks, wherever in the project they are.

`python` asks a type checker. For other languages, `references` and `calls` follow names with
`symbols`, and `javascript`, `go` and `imported` check imports. `causes` names the edit behind each.
"""
