"""Advice before a task starts: who should do it (`route`) and what to expect (`foresight`).

A task's *tier* says how hard it is. `reading` finds telling words (`cues`) in the task, and `tiers`
weighs them with the size of its files. `route` asks a model (`opinion`) if in doubt, and looks at
how similar tasks went (`precedents`). `foresight` gathers what is known of the task's likely files.
"""
