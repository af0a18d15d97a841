"""The project's SQLite database.

`tables` declares the schema, `schema` creates and migrates the file, and `backups` copies it.
Features pass functions to `database.Database`, which runs each in a transaction, and keep their
records with `rows`. `retention` deletes old rows and preserves their totals in `tallies`.
"""
