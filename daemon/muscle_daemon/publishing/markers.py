"""Put a block between two markers in a file that belongs to the user. No other byte changes."""

import codecs
import re

from muscle_daemon.domain.host_files import END_MARKER, START_MARKER

START, END = START_MARKER.encode(), END_MARKER.encode()

_FENCE = re.compile(rb"[ \t>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)


class MarkerError(ValueError):
    """The place of the block in a file cannot be determined for certain."""


def with_block(data: bytes, block: str) -> bytes:
    """Put `block`, which is whole lines, between a file's markers, or append it with markers."""
    newline = _newline(data)
    body = newline + block.encode().replace(b"\n", newline)
    if span := find(data):
        return data[: span[0]] + body + data[span[1] :]
    return data + _gap(data) + START + body + END + newline


def block_in(data: bytes) -> bytes | None:
    """Return the block in a file as it was given to `with_block`, or None if there is none."""
    span = find(data)
    return span and data[slice(*span)].replace(b"\r\n", b"\n").removeprefix(b"\n")


def without_block(data: bytes, before: bytes = b"\n") -> bytes:
    """Remove the block, and any blank lines that were added with it to the original, `before`."""
    span = find(data)
    if span is None:
        return data
    head = data[: span[0] - len(START)].rstrip(b" ")
    tail = data[span[1] + len(END) :].partition(b"\n")[2]
    gap = _gap(before).count(b"\n")
    if gap and re.search(rb"\n\r?\n\Z", head):
        for _ in range(1 if tail else gap):
            head = head.removesuffix(b"\n").removesuffix(b"\r")
    return head + tail


def find(data: bytes) -> tuple[int, int] | None:
    """Return the offsets of the bytes between the markers, or None if there are no markers."""
    if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise MarkerError("it is not UTF-8 text")
    places: dict[bytes, list[int]] = {START: [], END: []}
    offset = len(data) - len(data.removeprefix(codecs.BOM_UTF8))
    fence: bytes | None = None
    for number, line in enumerate(data[offset:].splitlines(keepends=True), 1):
        for marker, found in places.items():
            if marker in line:
                if fence or line.strip() != marker or line.startswith((b"    ", b"\t")):
                    where = "inside a code fence" if fence else "quoted in other text"
                    raise MarkerError(f"a marker on line {number} is {where}")
                found.append(offset + line.index(marker))
        fence = _fence_after(line, fence)
        offset += len(line)
    starts, ends = places.values()
    if not starts and not ends:
        if fence:
            raise MarkerError("it ends inside a code fence")
        return None
    for name, found in (("start", starts), ("end", ends)):
        if len(found) != 1:
            problem = "appears more than once" if found else "is missing"
            raise MarkerError(f"its {name} marker {problem}")
    if ends[0] < starts[0]:
        raise MarkerError("its end marker comes before its start marker")
    return starts[0] + len(START), ends[0]


def _newline(data: bytes) -> bytes:
    return b"\r\n" if data.count(b"\r\n") * 2 > data.count(b"\n") else b"\n"


def _gap(data: bytes) -> bytes:
    """Return the line ends that must be appended for a file to end with a blank line."""
    text, newline = data.removeprefix(codecs.BOM_UTF8), _newline(data)
    if not text or text.endswith(newline * 2):
        return b""
    return newline if text.endswith(b"\n") else newline * 2


def _fence_after(line: bytes, fence: bytes | None) -> bytes | None:
    match = _FENCE.match(line)
    if match is None:
        return fence
    if fence is None:
        return match[1]
    return None if match[1].startswith(fence) and not match[2].strip() else fence
