"""Long operations, which clients can follow, cancel and resume.

A handler returns a `job.Plan`. `runner` turns it into a `job.Job`, queues it and runs it, and
`rows` stores each change of state so that the next daemon can recover after a crash.
"""
