"""Implement `muscle long-eval`: benchmarks of review strategies, mutation tests and reports.

`benchmark` reviews the cases of `suites` or `aacr` in a `sandbox`, scores the findings (`scoring`)
and compares the strategies (`gate`). `mutation` plants the `faults` in a copy of the project and
runs its tests. `documents` renders each result, and `saving` puts it in the `archive`.
"""
