"""Edit muscle's part of a user's configuration file, leaving every other byte as it is.

`text` defines a `Format`, which reads, puts and drops that part. `jsonc`, `toml` and `reading_list`
each implement one, for `planning` to call with a file's bytes.
"""
