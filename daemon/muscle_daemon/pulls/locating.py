"""Find the service that hosts a checkout, the request at hand, and the token for that host alone.

A host is known from the caller's environment or by name. No file of the project can choose one.
"""

import contextlib
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from muscle_client.wire.decoding import read_text
from muscle_client.wire.errors import MuscleError
from muscle_daemon.domain.encoding import parse_untrusted_json
from muscle_daemon.domain.text import one_line
from muscle_daemon.models import transport
from muscle_daemon.models.failures import ModelError
from muscle_daemon.pulls import github, gitlab
from muscle_daemon.pulls.forge import Forge, PullRequest
from muscle_daemon.pulls.rest import Api
from muscle_daemon.runtime.request import Request
from muscle_daemon.system import process, recording

_REMOTE = re.compile(
    r"(?:[a-z+]+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+(?=/))?[:/]+(?P<path>[^:]+?)(?:\.git)?/*"
)
_TOKEN_HINTS = {
    "github": "Set GH_TOKEN (GH_ENTERPRISE_TOKEN for GH_HOST), or run `gh auth login`.",
    "gitlab": "Set GITLAB_TOKEN to a token with the scope `api`.",
}


@dataclass(frozen=True)
class Service:
    kind: Literal["github", "gitlab"]
    url: str
    """This is the address of its API."""
    repository: str
    token: str = field(repr=False)
    remote: str | None
    """This names the git remote from which missing commits can be fetched."""

    @property
    def token_hint(self) -> str:
        return _TOKEN_HINTS[self.kind]


async def service_of(request: Request) -> Service:
    if not request.project.git_dir:
        message = "A pull request needs git, and this folder is not in a repository."
        raise MuscleError("NOT_A_REPOSITORY", message, "Run it in a clone.")
    env, (remote, host, path) = request.caller.env, await _remote(request)
    if (url := env.get("CI_API_V4_URL")) and (project := _gitlab_project(env) or path):
        return Service("gitlab", _checked(url), project, _first(env, "GITLAB_TOKEN"), remote)
    if (url := _actions_api(env)) and (repository := env.get("GITHUB_REPOSITORY") or path):
        token = _first(env, "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN")
        return Service("github", _checked(url), repository, token, remote)
    own_gitlab = _address(env.get("GITLAB_HOST") or "gitlab.com")
    if host and host == urlsplit(own_gitlab).hostname:
        path = f"/{path}".removeprefix(urlsplit(own_gitlab).path).strip("/")
        return Service(
            "gitlab", _checked(f"{own_gitlab}/api/v4"), path, _first(env, "GITLAB_TOKEN"), remote
        )
    if host == "gitlab.com":  # The token is for the other host that GITLAB_HOST names.
        return Service("gitlab", "https://gitlab.com/api/v4", path, "", remote)
    if host and (found := await _on_github(request, host)):
        return Service("github", _checked(found[0]), path, found[1], remote)
    where = f"{one_line(host, 100)} is not known as" if host else "No git remote names"
    hint = "For a server of your own, set GH_HOST or GITLAB_HOST to its name."
    raise MuscleError("NO_SERVICE", f"{where} a GitHub or a GitLab.", hint)


@contextlib.asynccontextmanager
async def opened(request: Request, service: Service) -> AsyncIterator[Forge]:
    try:
        client = transport.open_client(service.url, request.caller.env)
    except ModelError as error:
        raise MuscleError("BAD_INPUT", f"{error.reason}.", "Correct them.") from None
    is_github = service.kind == "github"
    async with client:
        headers = github.HEADERS if is_github else {}
        api = Api(client, service.url, service.token, service.token_hint, headers)
        yield (github.GitHub if is_github else gitlab.GitLab)(api, service.repository)


async def number_of(request: Request, forge: Forge) -> int:
    """Return the number of the request that CI runs for, or else of the one from this branch."""
    if number := _number_in_ci(request.caller.env):
        return number
    branch = await request.git.line("symbolic-ref", "--quiet", "--short", "HEAD")
    if branch and len(numbers := await forge.open_from(branch)) == 1:
        return numbers[0]
    message = f"No single open request comes from {one_line(branch or 'this commit', 100)}."
    raise MuscleError("NO_PULL_REQUEST", message, "Name one with --number.")


def described_by_ci(env: Mapping[str, str]) -> PullRequest | None:
    """Describe a merge request from GitLab's variables, for a job that has no token."""
    base = env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA", "")
    head = _first(env, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "CI_COMMIT_SHA")
    if not (number := _number_in_ci(env)) or not base.isalnum() or not head.isalnum():
        return None
    return PullRequest(number, env.get("CI_MERGE_REQUEST_TITLE", ""), "", "", head, base)


async def _remote(request: Request) -> tuple[str | None, str, str]:
    """Return the name, host and path of the remote that requests go to."""
    names = (await request.git.line("remote") or "").split()
    name = next((each for each in ("upstream", "origin", *names) if each in names), None)
    url = await request.git.line("config", "--get", f"remote.{name}.url") if name else None
    if url and ":" in url and (found := _REMOTE.fullmatch(url)):
        return name, found["host"].lower().removeprefix("ssh."), found["path"]
    return name, "", ""


async def _on_github(request: Request, host: str) -> tuple[str, str] | None:
    """Return the API's address and the token, if a host is known to be a GitHub."""
    env, named = request.caller.env, _address(request.caller.env.get("GH_HOST") or "github.com")
    is_named = host == urlsplit(named).hostname
    if host == "github.com" or host.endswith(".ghe.com"):
        token = _first(env, "GH_TOKEN", "GITHUB_TOKEN") if is_named or host == "github.com" else ""
        return f"https://api.{host}", token or await _from_gh(request, host)
    token = _first(env, "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN") if is_named else ""
    if (token := token or await _from_gh(request, host)) or is_named:
        return f"{named if is_named else _address(host)}/api/v3", token
    return None


async def _from_gh(request: Request, host: str) -> str:
    # Given one of the variables, `gh` would hand it out for any host.
    env = {k: v for k, v in request.caller.env.items() if not recording.SERVICE_TOKEN.fullmatch(k)}
    if not (program := process.find_program("gh", env)):
        return ""
    with contextlib.suppress(process.ProcessError):
        command = [program, "auth", "token", "--hostname", host]
        done = await process.run(command, cwd="/", env=env, timeout=20)
        return "" if done.status else done.stdout.decode(errors="replace").strip()
    return ""


def _actions_api(env: Mapping[str, str]) -> str | None:
    if url := env.get("GITHUB_API_URL"):
        return url
    server = env.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/")
    if not env.get("GITHUB_REPOSITORY"):
        return None
    return "https://api.github.com" if server == "https://github.com" else f"{server}/api/v3"


def _gitlab_project(env: Mapping[str, str]) -> str:
    # A fork's pipeline runs in the fork, and its merge request lives in the target project.
    return _first(env, "CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID", "CI_PROJECT_PATH")


def _number_in_ci(env: Mapping[str, str]) -> int | None:
    ref = re.fullmatch(r"refs/pull/(\d{1,9})/\w+", env.get("GITHUB_REF", ""))
    if (number := ref[1] if ref else env.get("CI_MERGE_REQUEST_IID", "")).isdecimal():
        return int(number)
    with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError, MuscleError):
        event = parse_untrusted_json(read_text(env["GITHUB_EVENT_PATH"], regular=True))
        return int((event.get("pull_request") or event["issue"])["number"])
    return None


def _first(env: Mapping[str, str], *names: str) -> str:
    return next(filter(None, (env.get(name, "").strip() for name in names)), "")


def _address(host: str) -> str:
    return (host if "://" in host else f"https://{host}").rstrip("/")


def _checked(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.\[\]:-]+(/[\w./~-]*)?", url):
        message = f"{one_line(url.rpartition('@')[2], 200)} is not the address of an API."
        raise MuscleError("NO_SERVICE", message, "Correct the variable that names it.")
    return url.rstrip("/")
