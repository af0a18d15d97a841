"""Define the result of one health item in `muscle doctor`."""

from typing import Literal

Status = Literal["ok", "info", "warn", "fail"]
Verdict = tuple[Status, str, str | None] | None
"""A verdict is a status, what was seen and what to do, or None if the item does not apply."""
