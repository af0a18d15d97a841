"""Implement `muscle lifeline`, which looks for the cause of a bug.

`lifeline` runs the optional bisect (`bisecting`), gathers the relevant code and history
(`evidence`), and asks a model to rank the causes (`prompt`). `citations` drops the causes whose
quotes cannot be found, and `report` defines the result.
"""
