"""Declare the dashboard's views. A view's key is upper case, and an action's is lower case."""

import json
import time
from collections.abc import Callable
from datetime import datetime

from rich.text import Text

from muscle_client import catalog
from muscle_client.render import jobs, lanes, project, review
from muscle_client.tui import cards
from muscle_client.tui.cards import word
from muscle_client.tui.view import Action, Call, Item, Question, View

MOST_ROWS = 1000
"""A view that the daemon does not page loads at most this many rows."""

_LIMIT = {"limit": MOST_ROWS}
_UNRESOLVED = ("open", "regressed", "lead")
_REASONS = ("A false alarm.", "It is intended.", "Test code.", "Not worth fixing.")
_NOTE_OPTIONS = catalog.operation("notes.add")["options"]
_NOTE_CATEGORIES = next(each["choices"] for each in _NOTE_OPTIONS if each["name"] == "category")


def _call_by(method: str, param: str = "id", key: str = "id") -> Callable[[Item], Call]:
    return lambda item: (method, {param: item[key]})


def _age(stamp: str) -> str:
    seconds = time.time() - datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()
    units = (("d", 86_400), ("h", 3600), ("m", 60))
    return next((f"{seconds // n:.0f}{unit} ago" for unit, n in units if seconds >= n), "just now")


def _finding_row(item: Item) -> list[Text | str]:
    severity, state = item["severity"], item["state"]
    label = (severity[:3] if severity == "MEDIUM" else severity[:4]).ljust(5)
    folder, slash, name = item["file"].rpartition("/")
    return [
        Text.assemble((label, f"bold {cards.SHADES[severity]}"), item["title"]),
        Text.assemble(
            " " * 5,
            word(state) + " " if state != "open" else "",
            (f"{name}:{item['line']}", "cyan"),
            (f" {folder}{slash}", "dim"),
        ),
    ]


def progress(job: Item) -> str:
    event = job["progress"]
    if not event or not event["total"]:
        return jobs.note(job)
    filled = 10 * event["done"] // event["total"]
    return f"{'━' * filled}{'┄' * (10 - filled)} {jobs.note(job)}"


def _fix_outcome(result: Item) -> list[str]:
    tried = [
        f"Fix {fix['state']}: {fix['reason'] or 'the tests pass it'}. F shows the diff."
        for fix in result["fixes"]
    ]
    return tried + [f"No fix was tried: {why}." for why in result["not_fixed"].values()]


def _real_matches(rule: Item) -> str:
    check = rule["check"]
    judged = check and check["yes"] + check["no"]
    return f"{check['yes']} of {judged}" if judged else ""


def _as_typed(item: Item) -> str:
    value = item["value"]
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _specialists_view(name: str, key: str) -> View:
    kind = name.lower()
    return View(
        name,
        key,
        ["skills"],
        (f"{kind}.list", {}),
        kind,
        identity=lambda item: item["name"],
        columns={"NAME": 34, "DESCRIPTION": 0},
        row=lambda item: [item["name"], item["description"]],
        empty=f"No {kind} yet. muscle writes them for mistakes that recur.",
        detail=_call_by(f"{kind}.show", "name", "name"),
    )


REVIEW = Action(
    "r",
    "Review",
    "Review a file or folder, in the background",
    lambda _: ("review", {"shadow": True}),
    when=None,
    questions=[Question("target", "File or folder, from the root", lambda _: ".")],
    outcome=lambda _: ["The review has been queued. J shows how it goes."],
)

TRIAGE = View(
    "Triage",
    "T",
    ["findings", "rules"],
    ("findings.list", {}),
    "findings",
    identity=lambda item: item["id"],
    row=_finding_row,
    empty="Nothing to triage.",
    detail=_call_by("findings.show"),
    card=cards.finding,
    summary=("status", {}),
    states=["unresolved", "open", "lead", "dismissed", "fixed", "all"],
    place=lambda item: (item["file"], item["line"]),
    actions=[
        Action(
            "d",
            "Dismiss",
            "Dismiss it, with a reason that later reviews are told",
            _call_by("findings.dismiss"),
            lambda item: item["state"] in _UNRESOLVED,
            [Question("reason", "Why is it not a problem?", choices=_REASONS)],
            moves_on=True,
        ),
        Action(
            "f",
            "Fix",
            "Try a fix. It stays only if the project's tests pass it",
            _call_by("findings.fix"),
            lambda item: item["state"] in ("open", "regressed"),
            outcome=_fix_outcome,
        ),
        Action(
            "c",
            "Confirm",
            "Confirm a lead as a real finding",
            _call_by("findings.confirm"),
            lambda item: item["state"] == "lead",
        ),
        Action(
            "u",
            "Reopen",
            "Reopen one that is dismissed or fixed",
            _call_by("findings.reopen"),
            lambda item: item["state"] not in _UNRESOLVED,
        ),
        REVIEW,
    ],
)

VIEWS = [
    TRIAGE,
    View(
        "Jobs",
        "J",
        ["jobs"],
        ("probe", {"limit": 200}),
        "jobs",
        identity=lambda job: job["id"],
        columns={"KIND": 13, "STATE": 11, "STARTED": 8, "WORK": 0},
        row=lambda job: [
            job["kind"],
            word(job["state"]),
            _age(job["created_at"]),
            Text.assemble((f"{progress(job)} ".lstrip(), "cyan"), job["subject"]),
        ],
        empty="No jobs yet.",
        detail=_call_by("diagnosis", "job_id"),
        actions=[
            Action(
                "x",
                "Cancel",
                "Cancel it, and end its programs",
                _call_by("abort", "job_id"),
                lambda job: not job["finished_at"],
            ),
            Action(
                "u",
                "Resume",
                "Run it again",
                lambda job: ("resume", {"job_id": job["id"], "shadow": True}),
                lambda job: job["finished_at"] and job["state"] != "succeeded",
                outcome=lambda _: ["It has been queued again."],
            ),
            REVIEW,
        ],
    ),
    View(
        "Lanes",
        "W",
        ["lanes"],
        ("lane.list", {}),
        "lanes",
        identity=lambda lane: (lane["role"], lane["lane"]),
        columns={"LANE": 12, "STATE": 8, "WRITER": 8, "WHERE": 15, "OVERLAPS": 9, "OBJECTIVE": 0},
        row=lambda lane: [
            f"{lane['role']} {lane['lane']}",
            lane["state"],
            lane["writer"] or "",
            lanes.place_of(lane),
            ", ".join(other["lane"] for other in lane["overlaps"]),
            lane["objective"],
        ],
        empty="No Lanes. `muscle lane create ROLE LANE --objective TEXT` starts one.",
        detail=lambda lane: ("lane.show", {"role": lane["role"], "lane": lane["lane"]}),
    ),
    View(
        "History",
        "H",
        ["reviews"],
        ("memory.history", _LIMIT),
        "reviews",
        identity=lambda run: run["id"],
        columns={"WHEN": 8, "STATUS": 10, "TARGET": 20, "FOUND": 0},
        row=lambda run: [
            _age(run["at"]),
            word(run["status"]),
            run["target"],
            review.tally(run["summary"]),
        ],
        empty="No reviews yet.",
        detail=_call_by("diagnosis", "job_id"),
        actions=[REVIEW],
    ),
    View(
        "Memory",
        "M",
        ["rules"],
        ("rules.list", {"status": "all", **_LIMIT}),
        "rules",
        identity=lambda rule: rule["id"],
        columns={"STATUS": 9, "SCORE": 5, "REAL": 8, "RULE": 0},
        row=lambda rule: [
            word("published" if rule["published"] else rule["status"]),
            str(rule["score"]),
            _real_matches(rule),
            rule["text"],
        ],
        empty="No rules yet. Reviews and `muscle learn` add them.",
        detail=_call_by("why"),
        actions=[
            Action(
                "c",
                "Confirm",
                "Vouch for it: it is published, and its leads become findings",
                _call_by("rules.confirm"),
                lambda rule: not rule["confirmed"] or rule["status"] != "active",
            ),
            Action(
                "d",
                "Archive",
                "Take it out of prompts and host files",
                _call_by("rules.archive"),
                lambda rule: rule["status"] != "archived",
                [Question("reason", "Why?")],
            ),
            Action(
                "n",
                "New",
                "Add a rule of your own",
                lambda _: ("rules.add", {}),
                None,
                [Question("text", "The rule"), Question("scope", "Its files", lambda _: "**")],
            ),
        ],
    ),
    View(
        "Fixes",
        "F",
        ["fixes"],
        ("fixes.list", _LIMIT),
        "fixes",
        identity=lambda fix: fix["id"],
        columns={"STATE": 8, "VERDICT": 10, "PLACE": 22, "FINDING": 0},
        row=lambda fix: [
            word(fix["state"]),
            word(fix["verification"]),
            f"{fix['file']}:{fix['line']}",
            fix["title"],
        ],
        empty="No fixes yet. `f` on a finding tries one.",
        detail=_call_by("fixes.show"),
        place=lambda fix: (fix["file"], fix["line"]),
        actions=[
            Action(
                "a",
                "Apply",
                "Put it into your files",
                _call_by("fixes.apply"),
                lambda fix: not fix["applied"] and fix["verification"] != "failed",
            ),
            Action(
                "u", "Undo", "Take it out again", _call_by("fixes.undo"), lambda fix: fix["applied"]
            ),
        ],
    ),
    View(
        "Notes",
        "N",
        ["notes"],
        ("notes.list", _LIMIT),
        "notes",
        identity=lambda note: note["id"],
        columns={"CATEGORY": 12, "TITLE": 0},
        row=lambda note: [note["category"], note["title"]],
        empty="No notes. They keep facts that the code does not show.",
        detail=lambda note: ("notes.show", {"id": str(note["id"])}),
        actions=[
            Action(
                "n",
                "New",
                "Write a note",
                lambda _: ("notes.add", {}),
                None,
                [
                    Question("title", "Title"),
                    Question("content", "Text", optional=True),
                    Question("category", "Category", lambda _: "gotcha", _NOTE_CATEGORIES),
                ],
            ),
            Action("d", "Delete", "Delete it", lambda n: ("notes.delete", {"id": str(n["id"])})),
        ],
    ),
    _specialists_view("Skills", "L"),
    _specialists_view("Agents", "A"),
    View(
        "Settings",
        "S",
        ["settings"],
        ("settings.show", {}),
        "settings",
        identity=lambda row: row["key"],
        columns={"KEY": 30, "FROM": 8, "VALUE": 0},
        row=lambda row: [row["key"], row["origin"], project.shown(row["value"])],
        empty="",
        actions=[
            Action(
                "e",
                "Edit",
                "Set it for this project",
                _call_by("settings.set", "key", "key"),
                questions=[Question("value", "New value", _as_typed)],
            ),
            Action(
                "u",
                "Reset",
                "Take it out of the project's file",
                _call_by("settings.reset", "key", "key"),
                lambda row: row["origin"] == "project",
            ),
        ],
    ),
    View(
        "Backups",
        "B",
        ["backups"],
        ("backups.list", _LIMIT),
        "backups",
        identity=lambda backup: backup["id"],
        columns={"WHEN": 8, "SIZE": 11, "ID": 0},
        row=lambda b: [_age(b["created_at"]), f"{b['bytes'] // 1024:,} KiB", b["id"]],
        empty="No backups yet. One is made each day that there is a review.",
        detail=_call_by("backups.show"),
        actions=[Action("n", "New", "Make a backup now", lambda _: ("backups.create", {}), None)],
    ),
    View(
        "Audit",
        "U",
        ["audit"],
        ("audit.list", _LIMIT),
        "events",
        identity=lambda event: (event["at"], event["action"], event["entity_id"]),
        columns={"WHEN": 8, "ACTION": 18, "BY": 6, "WHAT": 0},
        row=lambda e: [_age(e["at"]), e["action"].replace("_", " "), e["actor"], e["summary"]],
        empty="Nothing has changed the project's memory yet.",
    ),
    View(
        "Optimise",
        "O",
        ["spend", "reviews", "settings"],
        ("optimize.recommendations", {}),
        "recommendations",
        identity=lambda advice: advice["id"],
        columns={"SETTING": 26, "RECOMMENDATION": 0},
        row=lambda advice: [advice["key"], advice["summary"]],
        empty="Nothing to recommend. That takes some reviews with a model.",
        summary=("optimize.status", {}),
        actions=[Action("a", "Apply", "Make it the project's setting", _call_by("optimize.apply"))],
    ),
    View(
        "Runs",
        "G",
        ["sessions"],
        ("history", _LIMIT),
        "sessions",
        identity=lambda session: session["session_id"],
        columns={"WHEN": 8, "STATUS": 12, "TASK": 0},
        row=lambda s: [_age(s["created_at"]), word(s["status"]), s["task"]],
        empty="No generated code. `muscle run --task TEXT` starts a session.",
        detail=_call_by("history", "session_id", "session_id"),
    ),
    View(
        "Knowledge",
        "K",
        ["sessions"],
        ("kb.list", _LIMIT),
        "remedies",
        identity=lambda remedy: remedy["id"],
        columns={"ERROR": 36, "REMEDY": 0},
        row=lambda remedy: [remedy["pattern"], remedy["solution"]],
        empty="No remedies. `muscle run` learns them from the errors that it mends.",
    ),
    View(
        "Projects",
        "P",
        ["projects"],
        ("memory.linked", {}),
        "links",
        identity=lambda link: link["id"],
        columns={"MODE": 9, "PROJECT": 0},
        row=lambda link: [link["mode"], link["project_path"]],
        empty="No lessons are borrowed. `muscle memory related` suggests projects.",
        summary=("status", {}),
    ),
]
