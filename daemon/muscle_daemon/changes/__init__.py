"""Decide facts about a change by comparing the code before and after it, with no model.

`stage` gathers the change and turns what is found into findings. The checks run in `worker`, and
none runs the project's code: `breakage` finds what the change breaks, `weakening` the checks that
it relaxes, `unfinished` the work that it leaves open, and `undone` the past fixes that it reverses.
"""
