"""Definitions, imports and references, read from syntax trees and cached by content.

`parsing` runs in a worker process and turns one file into `facts`. `resolving` follows a
reference through scopes, imports and declared types, and gives up rather than guess. `index` is
what other packages use: it loads the files that a question needs, and no others.
"""
