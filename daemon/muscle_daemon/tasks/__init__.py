"""Let the agent that called muscle serve as the model.

Each of a job's requests is parked on the `board` as a *task*, and stored by `rows`. An agent leases
a task through `api`, and sends an answer, which `answers` checks before the job receives it. `jobs`
starts, joins and restarts the jobs that work this way.
"""
