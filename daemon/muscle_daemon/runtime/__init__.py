"""What every operation is built on. This package knows no feature.

A feature declares a handler with `operation.operation`, and `index` imports it on first use. Each
call receives a `request.Request`, which joins the caller to the daemon's `services.Services`.
"""
