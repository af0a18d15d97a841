"""Notice files that look meant for muscle, but have a name under which it does not read them."""

import contextlib
import os
import re
from collections.abc import Iterator

from muscle_client.wire.project import CONFIG_NAME, FILTERS_NAME, STATE_NAME
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.system.home import SETTINGS_NAME

_FORMAT = r"(\.(ya?ml|jsonc?|toml|ini|cfg|conf|txt))*"
_SETTINGS = rf"\.?(conf(ig(uration)?)?s?|settings?|muscle)(\.local)?{_FORMAT}"
_CONFIG = f"{STATE_NAME}/{CONFIG_NAME}"
_EXCLUDE = f"`review.exclude` in {_CONFIG}"
_RULES = f"{STATE_NAME}/rules/*.yml"
_NEAR = {
    "": (
        (rf"\.musclerc{_FORMAT}|\.?muscle(\.config)?\.(ya?ml|json|toml)", _CONFIG),
        (r"\.muscle-?ignore", _EXCLUDE),
    ),
    STATE_NAME: (
        (_SETTINGS, _CONFIG),
        (rf"filters?{_FORMAT}", f"{STATE_NAME}/{FILTERS_NAME}"),
        (rf"rules?{_FORMAT}", _RULES),
        (r"\.?(muscle)?ignore", _EXCLUDE),
    ),
    f"{STATE_NAME}/rules": ((r".*\.(ya?ml\.txt|json)", _RULES),),
}
_READ = (CONFIG_NAME, FILTERS_NAME, "rules")


def warnings(checkout: str, home: str) -> Iterator[str]:
    """Name each such file in a checkout, or in the user's own folder, and what is read instead."""
    for folder, rows in _NEAR.items():
        if (full := os.path.join(checkout, folder)) != home:
            names = _listed(full, _READ)
            for pattern, right in rows:
                for name in filter(re.compile(pattern, re.IGNORECASE).fullmatch, names):
                    yield _warning(os.path.join(folder, name), right)
    for name in _listed(home, (SETTINGS_NAME,)):
        if re.fullmatch(_SETTINGS, name, re.IGNORECASE):
            yield _warning(os.path.join(home, name), f"{SETTINGS_NAME} in that folder")


def _listed(folder: str, read: tuple[str, ...]) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(name for name in os.listdir(folder) if name not in read)
    return []


def _warning(path: str, right: str) -> str:
    return f"{one_line(shown_path(path), 200)} is not read. muscle reads {right}."
