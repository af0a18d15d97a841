"""A release's database, and what muscle says of it."""

import shutil

from tests.support.project import Project

DATABASE = "project_memory.db"
SHARED = "committed"

# What users keep. Logs and caches are left out, as they expire.
LISTS = {
    "findings.list": ("findings", {"state": "all"}, "findings.show", {"id": "id"}),
    "rules.list": ("rules", {"status": "all"}, "why", {"id": "id"}),
    "notes.list": ("notes", {}, "notes.show", {"id": "id"}),
    "fixes.list": ("fixes", {}, "fixes.show", {"id": "id"}),
    "lane.list": ("lanes", {}, "lane.export", {"role": "role", "lane": "lane"}),
    "directives.list": ("directives", {"all": True}, None, None),
    "skills.list": ("skills", {}, "skills.show", {"name": "name"}),
    "history": ("sessions", {}, "history", {"session_id": "session_id"}),
    "kb.list": ("remedies", {}, None, None),
    "escalation.list": ("escalations", {"all": True}, None, None),
    "memory.promotion-candidates": ("lessons", {"all": True}, None, None),
    "optimize.history": ("tunings", {}, None, None),
    "model.packs.list": ("packs", {}, None, None),
    "long-eval.reports": ("reports", {}, "long-eval.show", {"id": "id"}),
}
# These follow from the clock or the checkout, or are wording of ours.
_PASSING = {"idle", "warnings", "files", "standing", "recommendation", "resumable"}


def restore(project: Project, database):
    shutil.copy(database, project.database)


def questions(project):
    with project.client() as client:
        for method, (key, params, each, names) in LISTS.items():
            items = client.call(method, **params)[key]
            assert items, f"{method} shows nothing"
            yield method, params
            for item in items if each else ():
                yield each, {param: str(item[name]) for param, name in names.items()}


def lasting(value):
    if isinstance(value, dict):
        return {key: lasting(item) for key, item in value.items() if key not in _PASSING}
    return [lasting(item) for item in value] if isinstance(value, list) else value


def narrowed(now, then):
    """`now`, without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now
