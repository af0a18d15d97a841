"""Gather what is known about a change's purpose. All of it is data for the model, not orders."""

from __future__ import annotations

from typing import TYPE_CHECKING

from muscle_daemon.domain.text import shown_path
from muscle_daemon.domain.tool import clipped
from muscle_daemon.lanes import ownership, records

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from muscle_daemon.runtime.request import Request
    from muscle_daemon.workspace.scope import Scope

_MOST_COMMITS = 30
_HISTORY_BYTES = 2000
_OBJECTIVE_BYTES = 1500
_UNTELLING_BRANCHES = ("main", "master", "trunk", "develop", "dev")


async def stated(request: Request, intent: str, paths: list[str]) -> str:
    """Return the user's own words, and the objective of the Lane that the work belongs to."""
    rows = [f"The author says: {intent}"] if intent.strip() else []
    if not request.services.private:
        writer, _ = ownership.identity(None, request.caller.env)
        checkout = shown_path(request.project.checkout)
        if objective := await request.database.read(_objective, checkout, writer, paths):
            rows.append(f"The Lane's objective: {clipped(objective, _OBJECTIVE_BYTES)}")
    return request.masked("\n".join(rows))


async def history(request: Request, scope: Scope) -> str:
    """Return the branch's name and the messages of the commits under review."""
    branch = await _branch(request, scope)
    rows = [f"Branch: {branch}"] if branch else []
    rows += await _log(request, scope, "Commit: %B")
    return clipped(request.masked("\n".join(rows)), _HISTORY_BYTES)


async def headlines(request: Request, scope: Scope, intent: str) -> list[str]:
    """List the short texts that name a change: the user's own, its subjects, and its branch."""
    return [intent, *await _log(request, scope, "%s"), await _branch(request, scope)]


async def _branch(request: Request, scope: Scope) -> str:
    if scope.kind == "commit":
        return ""
    branch = await request.git.line("symbolic-ref", "--quiet", "--short", "HEAD")
    return branch if branch and branch not in _UNTELLING_BRANCHES else ""


async def _log(request: Request, scope: Scope, layout: str) -> list[str]:
    if scope.kind not in ("base", "commit"):
        return []
    count, span = (1, scope.commit) if scope.commit else (_MOST_COMMITS, f"{scope.base}..HEAD")
    options = f"--max-count={count}", "--no-show-signature", f"--format={layout}"
    log = await request.git.run("log", *options, str(span), "--")
    return [*dict.fromkeys(line for line in log.decode(errors="replace").split("\n") if line)]


def origin(scope: Scope) -> str:
    """Say which versions a diff compares, in case the model reads the checkout by itself."""
    base = f"commit {scope.base[:12]}" if scope.base else "nothing"
    if scope.commit:
        commit = scope.commit[:12]
        return f"From {base} to commit {commit}. Files on disk may differ from it."
    if scope.kind == "staged":
        return f"From {base} to what is staged. Files on disk may differ from it."
    return f"From {base} to the files on disk."


def _objective(connection: Connection, checkout: str, writer: str, paths: list[str]) -> str:
    """Find the one Lane here that the caller writes, or else the one that owns these paths."""
    here = [lane for lane in records.every(connection, "active") if lane.checkout == checkout]
    own = [lane for lane in here if lane.is_written_by(writer)]
    owning = [lane for lane in own or here if lane.scopes and any(map(lane.covers, paths))]
    chosen = own if len(own) == 1 else owning
    if len(chosen) != 1:
        return ""
    return "\n".join(records.checkpoint_of(connection, chosen[0]).items("objective"))
