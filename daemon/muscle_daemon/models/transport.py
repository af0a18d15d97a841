"""Post to a provider, using the caller's proxy and certificates rather than the daemon's."""

import ipaddress
import json
import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import anyio
import certifi
import httpx
import socksio
import truststore

from muscle_client.wire.version import VERSION
from muscle_daemon.models.failures import ModelError
from muscle_daemon.models.streams import Stream

_MAX_REPLY_MIB = 8
_MAX_STREAM_MIB = 64
"""Each token of a stream comes wrapped in a few hundred bytes."""
_TIMEOUTS_IN_ALL = 12
_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    text: str
    body: Any


def open_client(url: str, env: Mapping[str, str]) -> httpx.AsyncClient:
    try:
        # Redirects stay off, since one would carry the key and the code to another server.
        return httpx.AsyncClient(
            trust_env=False,
            follow_redirects=False,
            proxy=_proxy(url, env),
            verify=_certificates(url, env),
            timeout=httpx.Timeout(None, connect=20),
            headers={"user-agent": f"muscle/{VERSION}", "content-type": "application/json"},
        )
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        reason = f"the proxy or certificate settings cannot be used ({error})"
        raise ModelError("fatal", reason) from None


async def post(
    client: httpx.AsyncClient,
    url: str,
    headers: Mapping[str, str],
    body: Any,
    timeout: float,
    stream: Stream | None = None,
) -> Response:
    """Post a request and read the whole reply.

    A plain reply must be complete within `timeout`. The lines of a streamed one go to `stream`,
    and only a silence that long ends it.
    """
    content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    try:
        with anyio.fail_after(timeout * _TIMEOUTS_IN_ALL), anyio.fail_after(timeout) as silence:
            async with client.stream("POST", url, headers=headers, content=content) as response:
                kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                if stream and kind in _STREAM_TYPES and response.is_success:
                    async for line in _lines(response):
                        if stream.add(line):
                            silence.deadline = anyio.current_time() + timeout
                    return _streamed(response, stream)
                data = b"".join([chunk async for chunk in _chunks(response, _MAX_REPLY_MIB)])
    except TimeoutError:
        reason = f"no reply within {timeout:g} seconds (model.timeout_seconds)"
        raise ModelError("timed_out", reason) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, socksio.SOCKSError) as error:
        cause = str(error) or type(error).__name__
        raise ModelError("passing", f"cannot reach {urlsplit(url).netloc} ({cause})") from None
    text = data.decode(errors="replace")
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    return Response(response.status_code, response.headers, text, parsed)


async def _chunks(response: httpx.Response, most_mib: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.aiter_bytes():
        if (size := size + len(chunk)) > most_mib * 2**20:
            raise ModelError("unreadable", f"the reply is larger than {most_mib} MiB")
        yield chunk


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    # httpx's `aiter_lines` also splits at U+2028, which JSON strings may hold, and has no limit.
    pending = bytearray()
    async for chunk in _chunks(response, _MAX_STREAM_MIB):
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                yield bytes(line)
    yield bytes(pending)


def _streamed(response: httpx.Response, stream: Stream) -> Response:
    if (stream.damaged or not stream.finished) and not stream.error:
        raise ModelError("passing", "the reply's stream broke off")
    return Response(response.status_code, response.headers, "", stream.body())


def _proxy(url: str, env: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return env.get(f"{name}_proxy") or env.get(f"{name.upper()}_PROXY") or ""

    parts = urlsplit(url)
    bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
    if _is_loopback(parts.hostname or "") or bypass(parts.netloc, {"no": setting("no")}):
        return None
    if not (proxy := setting(parts.scheme) or setting("all")):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy.replace("socks://", "socks5://")  # GNOME's proxy settings leave the version out.


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _certificates(url: str, env: Mapping[str, str]) -> ssl.SSLContext:
    if not url.startswith("https:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, so no roots are loaded.
    file, folder = env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())  # A small container may have no roots at all.
    return context
