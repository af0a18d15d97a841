"""Turn past fixes into triggers, and run those triggers in reviews.

`teaching` reads fixes from git or the ledger, and `mining` sends them to `worker`, where `diffing`
finds the edits and `recognising` gives each a *ladder* of ast-grep patterns, from general to exact.
`admission` keeps the most general pattern that matches few places, and `teaching` stores it as a
rule. `stage` runs the stored triggers, along with those committed in `.muscle/rules/`.
"""
