"""Post to a provider, using the caller's proxy and certificates rather than the daemon's."""

import ipaddress
import json
import ssl
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import anyio
import httpx

from muscle_client.wire.version import VERSION
from muscle_daemon.models.failures import ModelError

_MAX_REPLY_BYTES = 8 * 1024 * 1024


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
    client: httpx.AsyncClient, url: str, headers: Mapping[str, str], body: Any, timeout: float
) -> Response:
    data = bytearray()
    try:
        with anyio.fail_after(timeout):
            content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
            async with client.stream("POST", url, headers=headers, content=content) as response:
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > _MAX_REPLY_BYTES:
                        raise ModelError("unreadable", "the reply is larger than 8 MiB")
    except TimeoutError:
        reason = f"no reply within {timeout:g} seconds (model.timeout_seconds)"
        raise ModelError("passing", reason) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        cause = str(error) or type(error).__name__
        raise ModelError("passing", f"cannot reach {urlsplit(url).netloc} ({cause})") from None
    text = data.decode(errors="replace")
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    return Response(response.status_code, response.headers, text, parsed)


def _proxy(url: str, env: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return env.get(f"{name}_proxy") or env.get(f"{name.upper()}_PROXY") or ""

    parts = urlsplit(url)
    bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
    if _is_loopback(parts.hostname or "") or bypass(parts.netloc, {"no": setting("no")}):
        return None
    if not (proxy := setting(parts.scheme) or setting("all")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _certificates(url: str, env: Mapping[str, str]) -> ssl.SSLContext | bool:
    if not url.startswith("https:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, so no roots are loaded.
    file, folder = env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None
    return ssl.create_default_context(cafile=file, capath=folder) if file or folder else True
