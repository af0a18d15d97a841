"""Everything that reads or changes the files of a checkout, mostly through `git`.

For a review, `scope` resolves the options to commits, `listing` lists the paths, and `snapshot`
reads or skips each one. `tree`, `past` and `lookups` show a model masked files and history, and
`manifest` hashes uncommitted work for Lanes. Edits go through `journal`, which can undo them, or
into a throwaway copy from `worktree`.
"""
