"""Call a service's API with its token, page by page and within its rate limits."""

import json
import re
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

import anyio
import httpx
import socksio
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.domain.text import one_line
from muscle_daemon.system.masking import mask

_PER_PAGE = 100
_MOST_PAGES = 100
_MOST_ITEMS = _PER_PAGE * _MOST_PAGES
_MOST_MIB = 32
"""This bounds one answer, and also all the pages of one list."""
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_TRIES = 4
_LONGEST_WAIT = 90
_TIMEOUT = 60


class Answer(BaseModel):
    """The part of a service's answer that muscle reads."""

    model_config = ConfigDict(defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_unicode(cls, value: Any) -> Any:
        """Replace half of a character, which JSON can hold but no file, URL or database."""
        return _LONE_SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


A = TypeVar("A", bound=Answer)


class RefusedError(MuscleError):
    """The service has answered, and will not do what was asked."""

    def __init__(self, status: int, message: str, hint: str) -> None:
        super().__init__("SERVICE_REFUSED", message, hint, EXIT_INCOMPLETE)
        self.status = status

    @property
    def is_forbidden(self) -> bool:
        return self.status in (401, 403)


class TooLargeError(MuscleError):
    def __init__(self, path: str, limit: str) -> None:
        hint = "Ask for less, or open a new request."
        super().__init__("TOO_LARGE", f"{one_line(path, 200)} holds more than {limit}.", hint)


class Api:
    def __init__(
        self,
        client: httpx.AsyncClient,
        url: str,
        token: str,
        token_hint: str,
        headers: Mapping[str, str],
    ) -> None:
        self.url, self._client, self._token, self._token_hint = url, client, token, token_hint
        self._headers = {**headers, **({"authorization": f"Bearer {token}"} if token else {})}

    async def get(self, path: str, kind: type[A], **query: str) -> A:
        return self.parsed(self.json_of(await self.send("GET", path, query=query)), kind)

    async def each(self, path: str, kind: type[A], **query: str) -> AsyncIterator[A]:
        """Yield the items of a list. Pages are asked for by number, so no link takes the token."""
        count = size = 0
        for page in range(1, _MOST_PAGES + 1):
            paging = {"per_page": str(_PER_PAGE), "page": str(page)}
            response = await self.send("GET", path, query=query | paging)
            if (size := size + len(response.content)) > _MOST_MIB * 2**20:
                raise TooLargeError(path, f"{_MOST_MIB} MiB")
            items = self.json_of(response)
            for item in items if isinstance(items, list) else [None]:
                if (count := count + 1) > _MOST_ITEMS:
                    raise TooLargeError(path, f"{_MOST_ITEMS:,} items")
                yield self.parsed(item, kind)
            if "next" not in response.links and not response.headers.get("x-next-page"):
                return
        raise TooLargeError(path, f"{_MOST_ITEMS:,} items, or {_MOST_PAGES} pages of them")

    async def send(
        self, method: str, path: str, body: Any = None, query: Mapping[str, str] | None = None
    ) -> httpx.Response:
        """Send a request to a path under the API's address, or to a sibling that `../` names."""
        url, tries = httpx.URL(f"{self.url}/").join(path.lstrip("/")), 0
        while True:
            tries += 1
            response = await self._attempt(method, url, body, query)
            if response.is_success:
                return response
            wait = _rate_limit_wait(response)
            # A write that met a server's error may have worked, and repeating it could double it.
            if wait is None and method == "GET" and response.is_server_error and tries < _TRIES:
                wait = tries - 1
            if wait is None:
                raise self._refusal(method, response)
            if wait > _LONGEST_WAIT or tries == _TRIES:
                message = f"{url.host} has limited our requests, for another {wait:.0f} seconds."
                hint = "Run this again later. What was posted is not posted twice."
                raise MuscleError("RATE_LIMITED", message, hint, EXIT_INCOMPLETE)
            await anyio.sleep(wait)

    def json_of(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except (ValueError, RecursionError):
            raise self._unexpected("it is not JSON") from None

    def parsed(self, value: Any, kind: type[A]) -> A:
        try:
            return kind.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            raise self._unexpected(
                f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}"
            ) from None

    async def _attempt(
        self, method: str, url: httpx.URL, body: Any, query: Mapping[str, str] | None
    ) -> httpx.Response:
        # A path in the checkout need not be valid Unicode, and `json.dumps` escapes it.
        content = None if body is None else json.dumps(body).encode()
        headers = self._headers | ({"content-type": "application/json"} if content else {})
        try:
            with anyio.fail_after(_TIMEOUT):
                async with self._client.stream(
                    method, url, content=content, params=query, headers=headers
                ) as response:
                    return await _read(response)
        except (httpx.HTTPError, OSError, TimeoutError, socksio.SOCKSError) as error:
            message = f"Cannot reach {url.host} ({self._safe(str(error) or 'no answer in time')})."
            hint = "Check the network, and run this again."
            raise MuscleError("SERVICE_UNREACHABLE", message, hint, EXIT_INCOMPLETE) from None

    def _refusal(self, method: str, response: httpx.Response) -> RefusedError:
        status, url = response.status_code, response.url
        message = (
            f"{url.host} answered {method} {url.path} with {status}: {self._safe(response.text)}"
        )
        if response.is_redirect:
            hint = "The repository has moved. Correct the address of the git remote."
        elif status in (401, 403, 404):
            hint = (
                f"Check the number, and that the token may use this repository. {self._token_hint}"
            )
        else:
            hint = "Run this again later."
        return RefusedError(status, message, hint)

    def _unexpected(self, problem: str) -> MuscleError:
        message = f"{urlsplit(self.url).netloc} gave an answer that cannot be used: {problem}."
        hint = "Check that this is the address of the service's API."
        return MuscleError("SERVICE_UNREADABLE", message, hint, EXIT_INCOMPLETE)

    def _safe(self, text: str) -> str:
        return one_line(mask(text[:2000], {self._token} - {""}), 200)


async def _read(response: httpx.Response) -> httpx.Response:
    """Return a copy of a streamed response with its whole body, unless that is too large."""
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > _MOST_MIB * 2**20:
            raise TooLargeError(response.url.path, f"{_MOST_MIB} MiB")
    response.headers.pop("content-encoding", None)  # The chunks were unpacked as they came.
    status, request = response.status_code, response.request
    return httpx.Response(status, headers=response.headers, content=bytes(data), request=request)


def _rate_limit_wait(response: httpx.Response) -> float | None:
    """Return how many seconds to wait, or None if the refusal is not about a rate limit."""
    headers = response.headers
    remaining = headers.get("x-ratelimit-remaining") or headers.get("ratelimit-remaining")
    is_limited = (
        remaining == "0" or "retry-after" in headers or "rate limit" in response.text.lower()
    )
    if response.status_code != 429 and not (response.status_code == 403 and is_limited):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return float(after)
    reset = headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset") or ""
    return max(1, float(reset) - time.time()) if reset.isdecimal() and remaining == "0" else 60
