"""Advice before a task starts: who should do it (`route`) and what to expect (`foresight`).

`reading` finds the `cues` in a task's words, and `tiers` weighs them with its measured files into a
tier. `route` then asks for a model's `opinion` if in doubt, adjusts the tier by `precedents`, and
stores the result in `decisions`. `foresight` gathers the history, rules and checks of the task's
likely files.
"""
