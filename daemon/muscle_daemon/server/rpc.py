"""Answer one line of JSON-RPC 2.0. This is the only module that imports jsonrpcserver."""

import functools
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from jsonrpcserver.async_dispatcher import dispatch_to_response_pure
from jsonrpcserver.response import to_serializable
from jsonrpcserver.result import Error, Success
from jsonrpcserver.sentinels import NOCONTEXT

from muscle_client.wire.errors import EXIT_DAEMON, MuscleError
from muscle_daemon.domain.encoding import MAX_DEPTH, TooDeepError, parse_untrusted_json, to_json
from muscle_daemon.domain.record import nearest
from muscle_daemon.domain.text import one_line

Method = Callable[..., Awaitable[Any]]

MAX_BATCH = 1000
MAX_BATCH_ANSWER_BYTES = 16 * 1024 * 1024

_PARSE_ERROR, _INVALID_REQUEST, _NOT_FOUND, _REFUSED = -32700, -32600, -32601, -32000
_CODES = {"INVALID_PARAMS": -32602, "INTERNAL": -32603}
_TITLES = {_PARSE_ERROR: "Parse error", _INVALID_REQUEST: "Invalid Request"}
_FORMAT_HINT = 'Send one object to a line, such as {"jsonrpc": "2.0", "id": 1, "method": "status"}.'


class Dispatcher:
    def __init__(
        self, methods: Mapping[str, Method], explain: Callable[[Exception], MuscleError]
    ) -> None:
        self._explain = explain
        self._methods: dict[str, Callable[..., Any]] = {
            name: functools.partial(self._guarded, method) for name, method in methods.items()
        }

    async def answer(self, line: bytes) -> bytes | None:
        """Return the response line, or None if the input held only notifications."""
        try:
            message = parse_untrusted_json(line, parse_constant=_finite, parse_float=_finite)
        except TooDeepError:
            return refusal("REQUEST_TOO_DEEP", f"The request is nested over {MAX_DEPTH} deep.")
        except ValueError:
            return refusal("PARSE_ERROR", "The line is not valid JSON.", _PARSE_ERROR)
        if not isinstance(message, list) or not message:
            response = await self._answer_one(message)
            return response and response + b"\n"
        if len(message) > MAX_BATCH:
            return refusal("REQUEST_TOO_LARGE", f"A batch may hold {MAX_BATCH} requests.")
        # The library would reject a whole batch for one bad member, and run the rest all at once.
        responses, room = [], MAX_BATCH_ANSWER_BYTES
        for item in message:
            # Limit memory: all answers are held to the end, and any of them may be large.
            skip = room < 0 and _is_request(item) and "id" in item
            if response := _not_run(item["id"]) if skip else await self._answer_one(item):
                responses.append(response)
                room -= len(response)
        return b"[" + b",".join(responses) + b"]\n" if responses else None

    async def _answer_one(self, item: Any) -> bytes | None:
        if not _is_request(item):
            return refusal("INVALID_REQUEST", "This is not a JSON-RPC 2.0 request.").rstrip()
        response: Any = await dispatch_to_response_pure(
            request="",
            context=NOCONTEXT,
            post_process=to_serializable,  # type: ignore[arg-type]
            methods=self._methods,
            deserializer=lambda _: item,
            validator=lambda request: request,
        )
        if response is None:
            return None
        if response.get("error", {}).get("code") == _NOT_FOUND:
            response["error"]["data"] = _unknown(item["method"], self._methods).as_dict()
        try:
            return to_json(response).encode()
        except (TypeError, ValueError) as error:
            return _error_response(item["id"], _CODES["INTERNAL"], self._explain(error))

    async def _guarded(self, method: Method, /, *by_position: Any, **by_name: Any) -> Any:
        try:
            return Success(await method(*by_position, **by_name))
        except Exception as error:
            failure = self._explain(error)
            return Error(_CODES.get(failure.code, _REFUSED), failure.message, failure.as_dict())


def _not_run(request_id: Any) -> bytes:
    limit = MAX_BATCH_ANSWER_BYTES >> 20
    message = f"This was not run: the batch's answers have passed {limit} MiB."
    error = MuscleError("RESPONSE_TOO_LARGE", message, "Send it again, in another batch.")
    return _error_response(request_id, _REFUSED, error)


def too_many_connections(most: int) -> bytes:
    """Build the error response for a connection that exceeds the limit on connections."""
    message = f"The daemon has {most} connections, and each is waiting for an answer."
    error = MuscleError("TOO_MANY_CONNECTIONS", message, "Try again shortly.", EXIT_DAEMON)
    return _error_response(None, _REFUSED, error) + b"\n"


def refusal(code: str, message: str, number: int = _INVALID_REQUEST) -> bytes:
    """Build the error response for a line whose request id cannot be known."""
    return _error_response(None, number, MuscleError(code, message, _FORMAT_HINT)) + b"\n"


def _error_response(request_id: Any, number: int, error: MuscleError) -> bytes:
    body = {"code": number, "message": _TITLES.get(number, error.message), "data": error.as_dict()}
    return to_json({"jsonrpc": "2.0", "error": body, "id": request_id}).encode()


def _is_request(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and item.keys() <= {"jsonrpc", "method", "params", "id"}
        and item.get("jsonrpc") == "2.0"
        and isinstance(item.get("method"), str)
        and isinstance(item.get("params", {}), dict | list)
        and not isinstance(item.get("id"), bool | dict | list)
    )


def _unknown(method: str, known: Iterable[str]) -> MuscleError:
    hint = "`rpc.discover` lists those that this daemon has."
    if match := nearest(method, known, 0.7):
        hint = f"Did you mean `{match}`?"
    return MuscleError("METHOD_NOT_FOUND", f"There is no method `{one_line(method, 80)}`.", hint)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
