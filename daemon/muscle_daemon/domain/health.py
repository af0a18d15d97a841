"""What one of `doctor`'s checks concludes."""

from typing import Literal

Status = Literal["ok", "info", "warn", "fail"]
Verdict = tuple[Status, str, str | None] | None
"""The status, what was seen, and what to do. None when the check does not apply."""
