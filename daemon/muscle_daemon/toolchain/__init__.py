"""Run a project's own compiler, linters and tests.

`detection` chooses the tools for some files, `setup` prepares a `running.ToolRunner` to run them,
and `setup.findings_of` turns the results into findings. `check` builds `muscle check` on these
steps, and `linters` builds the review stage that runs the project's linters.
"""
