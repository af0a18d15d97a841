"""Speak to GitLab, on gitlab.com or on a server of one's own."""

import re
from urllib.parse import quote

from pydantic import Field

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.pulls.forge import Comment, Place, PullRequest, Sha, Thread
from muscle_daemon.pulls.rest import Answer, Api, RefusedError

_DEVELOPER, _MAINTAINER = 30, 40
_BOT = re.compile(r"(?:project|group)_\d+_bot|service_account_")


class _User(Answer):
    id: int = 0
    username: str = ""


class _Refs(Answer):
    base_sha: Sha | None = None
    start_sha: Sha | None = None
    head_sha: Sha | None = None


class _MergeRequest(Answer):
    iid: int
    title: str = ""
    description: str | None = None
    author: _User | None = None
    web_url: str = ""
    diff_refs: _Refs | None = None
    merged_at: str | None = None


class _Line(Answer):
    new_line: int | None = None


class _Range(Answer):
    start: _Line | None = None


class _Position(_Line, _Refs):
    new_path: str | None = None
    line_range: _Range | None = None

    def place(self) -> Place | None:
        if not self.new_path or not self.new_line or not self.head_sha:
            return None
        start = self.line_range.start if self.line_range else None
        first = min((start.new_line if start else None) or self.new_line, self.new_line)
        return Place(self.new_path, first, self.new_line, self.head_sha)


class _Note(Answer):
    id: int
    body: str = ""
    author: _User | None = None
    system: bool = False
    position: _Position | None = None

    def read(self) -> Comment:
        user = self.author or _User()
        return Comment(self.id, self.body, user.username, user.id, bool(_BOT.match(user.username)))


class _Discussion(Answer):
    id: str = Field(pattern=r"^\w+$")
    notes: list[_Note]


class _Member(Answer):
    access_level: int


class GitLab:
    name = "GitLab"

    def __init__(self, api: Api, project: str) -> None:
        self._api, self._path = api, f"projects/{quote(project, safe='')}"
        self._own_id: int | None = None
        self._levels: dict[int, int] = {}

    def suggestion_tag(self, lines: int) -> str:
        return f"suggestion:-{lines - 1}+0"

    async def pull_request(self, number: int) -> PullRequest:
        found = await self._api.get(self._of(number), _MergeRequest)
        refs = found.diff_refs or _Refs()
        if not refs.head_sha or not refs.base_sha or not refs.start_sha:
            message = f"GitLab has not yet worked out the changes of !{number}."
            raise MuscleError("SERVICE_NOT_READY", message, "Try again shortly.", EXIT_INCOMPLETE)
        words = found.title, found.description or "", found.author.username if found.author else ""
        return PullRequest(
            number, *words, refs.head_sha, refs.base_sha, refs.start_sha, found.web_url
        )

    async def open_from(self, branch: str) -> list[int]:
        query = {"state": "opened", "source_branch": branch}
        found = self._api.each(f"{self._path}/merge_requests", _MergeRequest, **query)
        return [each.iid async for each in found]

    async def merged_since(self, moment: str) -> list[int]:
        query = {"state": "merged", "updated_after": moment, "order_by": "updated_at"}
        found = self._api.each(f"{self._path}/merge_requests", _MergeRequest, **query)
        return [each.iid async for each in found if (each.merged_at or moment)[:19] >= moment[:19]]

    async def threads(self, pull: PullRequest) -> list[Thread]:
        threads = []
        async for each in self._api.each(f"{self._of(pull.number)}/discussions", _Discussion):
            if notes := [note for note in each.notes if not note.system]:
                position, comments = notes[0].position, [note.read() for note in notes]
                place = position.place() if position else None
                threads.append(Thread(each.id, comments, position is not None, place))
        return threads

    async def file_at(self, commit: str, path: str) -> bytes | None:
        address = f"{self._path}/repository/files/{quote(path, safe='')}/raw"
        try:
            return (await self._api.send("GET", address, query={"ref": commit})).content
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    async def is_by_a_maintainer(self, comment: Comment) -> bool:
        return await self._level(comment) >= _MAINTAINER

    async def may_be_ours(self, comment: Comment) -> bool:
        if self._own_id is None:
            try:
                self._own_id = (await self._api.get("user", _User)).id
            except RefusedError:
                self._own_id = -1
        return comment.author_id == self._own_id or await self._level(comment) >= _DEVELOPER

    async def add_summary(self, pull: PullRequest, body: str) -> None:
        await self._api.send("POST", f"{self._of(pull.number)}/notes", {"body": body})

    async def add_inline(self, pull: PullRequest, place: Place, old_file: str, body: str) -> None:
        commits = {"base_sha": pull.base, "start_sha": pull.start, "head_sha": pull.head}
        line = {"old_path": old_file, "new_path": place.file, "new_line": place.last}
        position = {"position_type": "text", **commits, **line}
        path = f"{self._of(pull.number)}/discussions"
        await self._api.send("POST", path, {"body": body, "position": position})

    async def edit(self, pull: PullRequest, thread: Thread, body: str) -> None:
        path = f"{self._of(pull.number)}/notes/{thread.comments[0].id}"
        await self._api.send("PUT", path, {"body": body})

    async def set_resolved(self, pull: PullRequest, thread: Thread, *, resolved: bool) -> None:
        path = f"{self._of(pull.number)}/discussions/{thread.id}"
        await self._api.send("PUT", path, {"resolved": resolved})

    def _of(self, number: int) -> str:
        return f"{self._path}/merge_requests/{number}"

    async def _level(self, comment: Comment) -> int:
        if comment.author_id not in self._levels:
            try:
                member = await self._api.get(
                    f"{self._path}/members/all/{comment.author_id}", _Member
                )
                self._levels[comment.author_id] = member.access_level
            except RefusedError:
                self._levels[comment.author_id] = 0
        return self._levels[comment.author_id]
