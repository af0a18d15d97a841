"""Examine a Python interpreter for `doctor --runtime`: its isolation and its image decoding."""

import json
import os
from collections.abc import Mapping
from typing import Any

from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.health import Status
from muscle_daemon.domain.text import one_line, shown_path
from muscle_daemon.project.doctor import HealthItem
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import process

# The probe must run on Python 3.7. `verify` reads only an image's structure, so it is reopened.
_PROBE = """\
import json, os, site, sys
facts = {"version": sys.version.split()[0], "prefix": sys.prefix}
facts["own"] = sys.prefix != sys.base_prefix or os.path.isdir(sys.prefix + "/conda-meta")
facts["shared"] = [p for p in sys.path if os.path.basename(p) in ("site-packages", "dist-packages")
                   and not p.startswith(sys.prefix + "/") and os.path.isdir(p)]
if sys.argv[1]:
    try:
        from PIL import Image, ImageFile
    except ImportError:
        facts["image"] = None
    else:
        ImageFile.LOAD_TRUNCATED_IMAGES = False
        try:
            with Image.open(sys.argv[1]) as image:
                image.verify()
            with Image.open(sys.argv[1]) as image:
                for frame in range(getattr(image, "n_frames", 1)):
                    image.seek(frame)
                    image.load()
                facts["image"] = {"format": image.format, "size": image.size}
        except Exception as error:
            facts["image"] = {"error": "%s: %s" % (type(error).__name__, error)}
print("\\n" + json.dumps(facts))
"""


async def examine(request: Request, name: str, image: str | None) -> list[HealthItem]:
    caller = request.caller
    # Links are not resolved, as a virtual environment is recognised by its interpreter's path.
    python = (
        os.path.join(caller.cwd, name) if "/" in name else process.find_program(name, caller.env)
    )
    picture = os.path.join(caller.cwd, image) if image is not None else ""
    if picture and not os.path.isfile(picture):
        message = f"{shown_path(picture)} is not a file."
        raise MuscleError("TARGET_NOT_FOUND", message, "Check --image.")
    try:
        command = [python or os.path.join("/nonexistent", name), "-B", "-c", _PROBE, picture]
        done = await process.run(command, cwd="/", env=caller.env, timeout=45)
        if done.status or not done.stdout.strip():
            raise process.ProcessError(done.complaint if done.status else "it printed nothing")
        facts = json.loads(done.stdout.splitlines()[-1])
        found = [
            _item("runtime", "ok", f"Python {facts['version']}, in {facts['prefix']}"),
            _isolation(facts, caller.env),
        ]
    except (process.ProcessError, ValueError, LookupError, TypeError) as error:
        detail = f"{name} does not run as Python: {error}"
        return [_item("runtime", "fail", detail, "Check --runtime.")]
    return found + ([_image(facts["image"], python or name)] if picture else [])


def _isolation(facts: dict[str, Any], env: Mapping[str, str]) -> HealthItem:
    leaks = [] if facts["own"] else ["it is not a virtual environment"]
    leaks += [f"it also imports from {folder}" for folder in facts["shared"]]
    leaks += [f"{name} is set" for name in ("PYTHONPATH", "PYTHONHOME") if env.get(name)]
    if not leaks:
        return _item("runtime_isolation", "ok", "It sees only its own packages")
    hint = "Use an environment from `python -m venv`, without system packages or those variables."
    return _item("runtime_isolation", "warn", f"Not isolated: {'; '.join(leaks)}", hint)


def _image(found: dict[str, Any] | None, python: str) -> HealthItem:
    if found is None:
        hint = f"Run `{python} -m pip install pillow`."
        return _item("runtime_image", "warn", "Not decoded, as it has no Pillow", hint)
    if found.get("format") not in ("PNG", "JPEG", "MPO"):
        cause = found.get("error") or f"it is {found['format']}, not PNG or JPEG"
        hint = "Use a whole PNG or JPEG."
        return _item("runtime_image", "fail", f"It does not decode: {cause}", hint)
    size = "x".join(map(str, found["size"]))
    detail = f"Decoded a {size} {found['format']} in full. Now run the real workflow there"
    return _item("runtime_image", "ok", detail)


def _item(key: str, status: Status, detail: str, hint: str | None = None) -> HealthItem:
    label = key.replace("_", " ").capitalize()
    detail = one_line(shown_path(detail), 500)
    return HealthItem(key=key, status=status, label=label, detail=detail, hint=hint)
