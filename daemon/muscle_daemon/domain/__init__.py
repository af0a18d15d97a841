"""The data types and pure functions that all other packages share. Nothing here does I/O.

A review reads files as `source` types and reports `finding` and `coverage` records, which `memory`
extends into ledger entries and rules. `text`, `globs`, `wording` and `quotes` work on strings.
"""
