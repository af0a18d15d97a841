"""Parse transcripts in a separate process, yielding batches that are masked and ready to store."""

import functools
import gc
import operator
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from muscle_client.wire.project import Project
from muscle_daemon.domain.text import one_line, plain, shown_path, squeeze
from muscle_daemon.hosts import archive
from muscle_daemon.hosts.activity import Reader, key_of
from muscle_daemon.system.masking import mask_source

_BATCH = 8000
"""The number of rows in a batch. Smaller batches cost page rewrites, and larger ones memory."""
_LONGEST_STORED = 300
_LONGEST_PENDING = 1000
_MODEL, _SESSION, _TEXT, _TOOL = 2, 2, 5, 6
_MOST_PROBLEMS = 5


class Import:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        project = Project(*request["project"])
        self._root_of = archive.root_finder(project)
        self._named = archive.claude_folders(project)
        self._cursors = {cursor["id"]: cursor for cursor in request["cursors"]}
        self._rows: dict[str, list[Any]] = {"responses": [], "actions": [], "cursors": []}
        self._counts = Counter[str]()
        self._problems: list[str] = []
        self._label = functools.lru_cache(1024)(lambda text: self._cleaned([text])[0][:80])

    def batches(self) -> Iterator[dict[str, Any]]:
        files = [
            (provider, os.path.relpath(path, folder).partition("/")[0], path, status)
            for provider, folder in self._request["folders"].items()
            for path, status in archive.files_under(folder, self._request["since"])
        ]
        for done, (provider, top, path, status) in enumerate(files):
            named = provider == "claude" and top in self._named
            try:
                for _ in self._read(provider, path, status, named):
                    yield self._batch(done, len(files))
            except OSError as error:
                # An unreadable file may be another project's, so name it only if its folder fits.
                where = shown_path(path) if named else f"a {provider} transcript"
                self._problems.append(f"Cannot read {where}: {error.strerror}.")
                self._counts["files_failed"] += 1
        problems = list(dict.fromkeys(self._problems))[:_MOST_PROBLEMS]
        yield self._batch(len(files), len(files)) | {"counts": self._counts, "problems": problems}

    def _read(
        self, provider: str, path: str, status: os.stat_result, named: bool
    ) -> Iterator[None]:
        """Read the new lines of one transcript, yielding whenever a batch is full."""
        source, since = key_of(provider, path), self._request["since"]
        cursor, seen = self._cursors.get(source), [status.st_size, status.st_mtime_ns]
        known = cursor is not None
        if cursor and cursor["context"].get("passed_over", -1) >= since:
            cursor = None
        if cursor and cursor["seen"] == seen:
            self._counts["files"] += 1
            return
        with open(path, "rb", buffering=1 << 16) as file:
            if not (known or named or self._root_of(archive.began_in(file))):
                return
            if cursor and not _has_only_grown(file, cursor, status):
                cursor = None
            offset, context = (cursor["offset"], cursor["context"]) if cursor else (0, {})
            checks = self._request["checks"]
            reader = Reader(provider, source, since, self._root_of, checks, context)
            file.seek(offset)
            for n, line in enumerate(archive.whole_lines(file), 1):
                if line is None:
                    reader.unreadable += 1
                else:
                    reader.feed(line)
                if not n % 1000 and self._collect(reader):
                    yield
            end = file.tell()
            cursor = {"offset": end, "fingerprint": archive.fingerprint(file, end), "seen": seen}
        self._counts.update(
            files=1, files_read=1, bytes_read=end - offset, unreadable_rows=reader.unreadable
        )
        full = self._collect(reader)
        self._rows["cursors"].append(cursor | {"id": source, "context": self._mask_state(context)})
        if full:
            yield

    def _collect(self, reader: Reader) -> bool:
        """Move the reader's rows into the current batch, and tell whether the batch is full."""
        self._rows["responses"] += reader.responses.values()
        self._rows["actions"] += reader.actions
        reader.responses, reader.actions = {}, []
        return sum(map(len, self._rows.values())) >= _BATCH

    def _batch(self, done: int, total: int) -> dict[str, Any]:
        rows, self._rows = self._rows, {name: [] for name in self._rows}
        for response in rows["responses"]:
            response[_MODEL] = self._label(response[_MODEL])
        texts = list({action[_TEXT] for action in rows["actions"]})
        cleaned = dict(zip(texts, self._cleaned(texts), strict=True))
        for action in rows["actions"]:
            action[_TEXT] = cleaned[action[_TEXT]]
            action[_SESSION], action[_TOOL] = map(self._label, (action[_SESSION], action[_TOOL]))
        for name in ("responses", "actions"):  # SQLite inserts faster in the order of ids.
            rows[name].sort(key=operator.itemgetter(0))
        return rows | {"done": done, "total": total}

    def _mask_state(self, context: dict[str, Any]) -> dict[str, Any]:
        """Mask a reader's state for storing. Pending calls keep the newlines that parsing needs."""
        pending = {
            self._label(name): [kind, plain(self._masked(text), _LONGEST_PENDING)]
            for name, (kind, text) in context["pending"].items()
        }
        labels = {key: self._label(context[key]) for key in context.keys() & {"session", "model"}}
        return context | labels | {"pending": pending}

    def _cleaned(self, texts: Sequence[str]) -> list[str]:
        # Mask all texts in one call: each call is costly, and masking keeps the number of lines.
        lines = self._masked("\n\n".join(squeeze(text.replace("\n", " ; ")) for text in texts))
        return [one_line(line, _LONGEST_STORED) for line in lines.split("\n")[::2]][: len(texts)]

    def _masked(self, text: str) -> str:
        return mask_source(text, self._request["secrets"], code=False).text


def _has_only_grown(file: BinaryIO, cursor: dict[str, Any], status: os.stat_result) -> bool:
    grown: bool = status.st_size > cursor["seen"][0]
    return grown and archive.fingerprint(file, cursor["offset"]) == cursor["fingerprint"]


def batches(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    gc.set_threshold(100_000)  # Parsed rows hold no cycles.
    yield from Import(request).batches()
