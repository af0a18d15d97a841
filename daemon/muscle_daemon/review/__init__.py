"""The `review` command: its options, the order of its stages, the gate and the report.

`api` checks the parameters and builds `options.ReviewOptions`. `pipeline` runs the stages, matches
their findings with memory and stores a `report.ReviewReport`, after which `modes` fixes or plans.
`quick_scan` is the reduced review that hooks and editors use.
"""
