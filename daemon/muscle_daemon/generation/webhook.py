"""Tell a server of the user's choice how a session ended."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from muscle_client.wire.errors import MuscleError
from muscle_daemon.generation.report import RunOverview, RunReport
from muscle_daemon.models.failures import ModelError

VARIABLE = "MUSCLE_WEBHOOK_URL"

_TIMEOUT_SECONDS = 10
_SENT_FIELDS = {*RunOverview.model_fields, "problem_count", "git_commit", "exit_code"}


def address(given: str | None, env: Mapping[str, str]) -> str | None:
    """Return the validated webhook URL, if any. Errors never quote it, as it is often a secret."""
    url = (env.get(VARIABLE, "") if given is None else given).strip()
    if not url:
        return None
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        message = f"{VARIABLE if given is None else '--webhook-url'} is not an address."
        raise MuscleError("INVALID_PARAMS", message, "Start it with http:// or https://.")
    return url


async def post(url: str, report: RunReport, env: Mapping[str, str]) -> str | None:
    """Post a summary without code or output, and return why delivery failed, or None."""
    from muscle_daemon.models import transport  # httpx takes long to import.

    # Chat services show `text`.
    text = f"muscle run {report.session_id}: {report.status}. {report.reason}"
    body = {"event": "run.finished", "text": text} | report.model_dump(include=_SENT_FIELDS)
    server = urlsplit(url).hostname
    try:
        async with transport.open_client(url, env) as client:
            status = (await transport.post(client, url, {}, body, _TIMEOUT_SECONDS)).status
    except ModelError:
        return f"{server} gave no answer"
    return None if 200 <= status < 300 else f"{server} answered with HTTP {status}"
