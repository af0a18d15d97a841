"""Let people and agents read and correct the project's memory.

`api/` declares the commands. Reads go through `reports` and, for one rule's history, `stories`.
Changes go to the ledger, with `submission` adding findings from outside and `consolidation` merging
rules that a model says are the same, and the result is then published.
"""
