"""Collect what one request tells the model: the files, their problems, and what helped before."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import anyio

from muscle_daemon.context_packs import packing
from muscle_daemon.generation import limits, outcomes, prompt, remedies, survey
from muscle_daemon.generation.options import RunOptions, files_in
from muscle_daemon.generation.records import Iteration, IterationVerdict, Strategy, owned
from muscle_daemon.generation.survey import Survey
from muscle_daemon.models.dialects import Prompt
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import credentials_in, mask
from muscle_daemon.workspace import encryption

_NO_ROOM = "The pack was left out of a request, as the model's context is too small for it."


class IterationBrief(NamedTuple):
    prompt: Prompt
    survey: Survey
    remedies: list[str]


async def write(
    request: Request,
    order: RunOptions,
    strategy: Strategy,
    verdict: IterationVerdict | None,
    done: Sequence[Iteration],
    room: int = survey.ROOM,
) -> IterationBrief:
    _, surveyed = await survey_output(request, order, verdict, done, room)
    database = request.database
    known = await database.read(remedies.every) if order.use_remedies else []
    offered = remedies.matching(known, verdict)
    advice = [remedy.advice for remedy in offered]
    if order.use_remedies and not done and not advice:
        advice = outcomes.guidance(await database.read(outcomes.every), known, order.language)
    task = mask(order.task, surveyed.secrets)
    pack = mask(await _pack(request, order, room), surveyed.secrets)
    text = prompt.build(
        task, order.language, strategy, surveyed, verdict, done, advice, pack, request.prompts
    )
    return IterationBrief(text, surveyed, [remedy.id for remedy in offered])


async def _pack(request: Request, options: RunOptions, room: int) -> str:
    """Return the context pack's text, checked anew because the session's edits make it stale."""
    if options.pack is None:
        return ""
    text = await packing.current_text(request, options.pack, [])
    if room == survey.ROOM or len(text) <= room:
        return text
    if _NO_ROOM not in options.warnings:
        options.warnings.append(_NO_ROOM)
    return ""


async def survey_output(
    request: Request,
    order: RunOptions,
    verdict: IterationVerdict | None,
    done: Sequence[Iteration],
    room: int = survey.ROOM,
) -> tuple[list[str], Survey]:
    """List and survey the output folder's files, including the session's own that git ignores."""
    root, written, credentials = order.root, owned(done), credentials_in(request.caller.env)
    present = (path for path in written if os.path.isfile(os.path.join(root, path)))
    paths = sorted({*await files_in(request, root), *present})
    named = {problem.file for problem in verdict.problems} if verdict else set()
    inside = {os.path.relpath(f"{root}/{path}", request.project.checkout): path for path in paths}
    own = [path for path in inside if not path.startswith("../")]
    secret = await encryption.encrypted(request.git, own, request.project.common_dir)
    readable = [path for name, path in inside.items() if name not in secret]
    return paths, await anyio.to_thread.run_sync(
        survey.take, root, readable, written, named, order.task, credentials, room
    )


async def estimate(request: Request, order: RunOptions) -> limits.RunEstimate:
    first = await write(request, order, "generate", None, [])
    return limits.estimate(first.prompt, order.max_iterations)
