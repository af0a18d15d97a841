"""The analyzers that come with muscle: ruff, ast-grep and the secret scan.

`running` copies texts to a scratch folder, runs `ruff`, `astgrep` and `secret_scan` over them, and
collects each match as a `hit.Hit`. `learned` does the same for a project's triggers, and
`suppression` recognises the comments that silence a match.
"""
