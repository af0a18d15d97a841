"""Turn the review comments that led to a change into fixes to learn from."""

import difflib
from collections.abc import Sequence

import anyio

from muscle_daemon.domain.text import one_line, timestamp
from muscle_daemon.domain.tool import clipped
from muscle_daemon.lessons import queue, sources
from muscle_daemon.lessons.queue import QueuedFix
from muscle_daemon.lessons.reviewed import Reviewed
from muscle_daemon.memory import dismissals
from muscle_daemon.pulls import comments, locating
from muscle_daemon.pulls.forge import Forge, Place, PullRequest, Thread
from muscle_daemon.pulls.rest import TooLargeError
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import mask
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content
from muscle_daemon.workspace.history import History

_NEAR = 3
_MOST_REQUESTS = 200
_COMMENT_BYTES = 1200
_MOST_COMMENTS = 4
_LONGEST_PATH = 4096


async def gather(
    request: Request, settings: Settings, number: int | None, since: float
) -> Reviewed:
    """Read one request, or else those that were merged since a time."""
    service, found = await locating.service_of(request), Reviewed()
    history = await History.of(request.project, request.git)
    secrets = request.secrets() | ({service.token} - {""})
    async with locating.opened(request, service) as forge:
        numbers = [number] if number else await forge.merged_since(timestamp(since))
        if len(numbers) > _MOST_REQUESTS:
            found.warnings.append(f"Only the latest {_MOST_REQUESTS} requests were read.")
        for each in numbers[:_MOST_REQUESTS]:
            pull = await forge.pull_request(each)
            try:
                threads = await forge.threads(pull)
            except TooLargeError as error:
                if number:
                    raise
                found.warnings.append(f"Request {each} was passed over: {error.message}")
                continue
            remarks = [thread for thread in threads if _is_a_remark(thread, pull)]
            found.requests, found.comments = found.requests + 1, found.comments + len(remarks)
            for thread in remarks:
                if fix := await _fix(forge, history, settings, pull, thread, secrets):
                    found.fixes.append(fix)
            if settings.team.enabled:
                found.dismissals |= await _dismissals(forge, threads)
    return found


def _is_a_remark(thread: Thread, pull: PullRequest) -> bool:
    """Tell whether a person other than the request's author began a thread on its new code."""
    first = thread.comments[0]
    is_by_a_reviewer = not first.is_by_a_bot and first.author != pull.author
    return thread.place is not None and is_by_a_reviewer and not comments.is_marked(first)


async def _fix(
    forge: Forge,
    history: History,
    settings: Settings,
    pull: PullRequest,
    thread: Thread,
    secrets: frozenset[str],
) -> QueuedFix | None:
    place = thread.place
    assert place
    is_inside = ".." not in place.file.split("/") and sources.is_teachable(place.file, settings)
    is_a_path = "\0" not in place.file and len(place.file) <= _LONGEST_PATH
    if place.commit == pull.head or not is_inside or not is_a_path:
        return None
    before, final = [await _text(forge, history, c, place.file) for c in (place.commit, pull.head)]
    if not before or not final or max(len(before), len(final)) > settings.review.max_file_bytes:
        return None
    if (after := await anyio.to_thread.run_sync(_with_edits_near, before, final, place)) == before:
        return None
    files = [sources.masked_file(place.file, before, after, secrets)]
    said = [
        f"{'The author' if each.author == pull.author else 'A reviewer'}: "
        + clipped(mask(each.body[:20_000], secrets), _COMMENT_BYTES)
        for each in thread.comments[:_MOST_COMMENTS]
    ]
    subject = one_line(f"Review of request {pull.number}: {said[0].partition(': ')[2]}", 200)
    opening = f"This change answered a review comment on line {place.last} of {place.file}."
    story = "\n".join([opening, *said])
    fix = QueuedFix(
        id=queue.id_of(files),
        state="ready",
        subject=subject,
        story=story,
        files=files,
        commit=pull.head,
    )
    return fix if sources.fits(files) else None


async def _text(forge: Forge, history: History, commit: str, path: str) -> str | None:
    """Read a file from git, or from the service, which also keeps what a force push replaced."""
    if source := await history.file_at(commit, path):
        return source.read()
    try:
        data = None if await history.knows(commit) else await forge.file_at(commit, path)
    except TooLargeError:  # No lesson is drawn from a file of that size.
        return None
    return None if data is None else content.text_of(path, data)


def _with_edits_near(before: str, final: str, place: Place) -> str:
    """Apply to a text only those later edits that touch the commented lines, or lie beside them."""
    old, new, result = before.split("\n"), final.split("\n"), []
    for _, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        is_near = a <= place.last + _NEAR - 1 and place.first - _NEAR <= b
        result += new[c:d] if is_near else old[a:b]
    return "\n".join(result)


async def _dismissals(forge: Forge, threads: Sequence[Thread]) -> dict[str, str]:
    conversation = await comments.read(forge, threads)
    rejections = dict(conversation.rejections)
    return dict(
        dismissals.file_for(posted.mark, rejections[posted.finding].reason)
        for posted in conversation.posted
        if posted.finding in rejections
    )
