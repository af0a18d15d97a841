"""Write a review in the formats that CI systems read.

`export` loads the module named after the format, and `items` holds what all the formats share.
"""

from importlib import import_module
from typing import Any

FORMATS = ("markdown", "sarif", "rdjson", "github")


def export(form: str, report: dict[str, Any]) -> str:
    text: str = import_module(f"{__name__}.{form}").document(report)
    return text
