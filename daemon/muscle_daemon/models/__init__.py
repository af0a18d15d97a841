"""Calls to language models.

`routes` and `endpoint` turn settings into the models and keys that each stage may use. A job asks
through a `session`, which falls back from one model's `channel` to the next, and each channel
applies retries, rate limits and budgets. Requests go over HTTP (`dialects`, `transport`) or to a
coding agent's program (`headless`), and `reading` extracts the answer from the reply.
"""
