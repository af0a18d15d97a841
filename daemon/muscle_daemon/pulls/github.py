"""Speak to GitHub and GitHub Enterprise. Only resolving a thread needs GraphQL."""

from collections import defaultdict
from typing import Any
from urllib.parse import quote

from pydantic import Base64Bytes, Field

from muscle_daemon.domain.text import one_line
from muscle_daemon.pulls.forge import Comment, Place, PullRequest, Sha, Thread
from muscle_daemon.pulls.rest import Answer, Api, RefusedError

HEADERS = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}

_MOST_THREAD_PAGES = 100
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id comments(first: 1) { nodes { id } } }
    }
  } }
}"""
_SET_RESOLVED = (
    "mutation($threadId: ID!) { %sReviewThread(input: {threadId: $threadId}) { thread { id } } }"
)


class _User(Answer):
    login: str = ""
    id: int = 0
    type: str = "User"


class _End(Answer):
    sha: Sha
    ref: str = ""


class _Pull(Answer):
    number: int
    title: str = ""
    body: str | None = None
    user: _User | None = None
    html_url: str = ""
    head: _End
    base: _End
    merged_at: str | None = None
    updated_at: str = ""


class _Comment(Answer):
    id: int
    node_id: str = ""
    body: str = ""
    user: _User | None = None
    author_association: str = ""
    in_reply_to_id: int | None = None
    path: str = ""
    side: str = "RIGHT"
    original_line: int | None = None
    original_start_line: int | None = None
    original_commit_id: Sha | None = None

    def read(self) -> Comment:
        user = self.user or _User()
        is_a_bot = user.type == "Bot"
        return Comment(self.id, self.body, user.login, user.id, is_a_bot, self.author_association)

    def place(self) -> Place | None:
        if self.side != "RIGHT" or not self.original_line or not self.original_commit_id:
            return None
        first = self.original_start_line or self.original_line
        return Place(self.path, first, self.original_line, self.original_commit_id)


class _Permission(Answer):
    permission: str


class _File(Answer):
    content: Base64Bytes = b""


class _Reply(Answer):
    data: dict[str, Any] | None = None
    errors: list[dict[str, Any]] = Field(default=[])


class _Node(Answer):
    id: str = ""


class _Nodes(Answer):
    nodes: list[_Node]


class _ThreadNode(_Node):
    comments: _Nodes


class _PageInfo(Answer):
    more: bool = Field(alias="hasNextPage")
    end: str | None = Field(default=None, alias="endCursor")


class _ThreadPage(Answer):
    nodes: list[_ThreadNode]
    page: _PageInfo = Field(alias="pageInfo")


class GitHub:
    name = "GitHub"

    def __init__(self, api: Api, repository: str) -> None:
        self._api, self._repository, self._path = api, repository, f"repos/{quote(repository)}"
        self._own_login: str | None = None
        self._maintainers: dict[str, bool] = {}
        self._thread_ids: dict[str, str] | None = None

    def suggestion_tag(self, lines: int) -> str:
        return "suggestion"

    async def pull_request(self, number: int) -> PullRequest:
        pull = await self._api.get(f"{self._path}/pulls/{number}", _Pull)
        words = pull.title, pull.body or "", pull.user.login if pull.user else ""
        return PullRequest(number, *words, pull.head.sha, pull.base.sha, url=pull.html_url)

    async def open_from(self, branch: str) -> list[int]:
        # The filter `head` needs the owner of the fork, which a checkout does not tell.
        pulls = self._api.each(f"{self._path}/pulls", _Pull, state="open")
        return [pull.number async for pull in pulls if pull.head.ref == branch]

    async def merged_since(self, moment: str) -> list[int]:
        numbers, order = [], {"state": "closed", "sort": "updated", "direction": "desc"}
        async for pull in self._api.each(f"{self._path}/pulls", _Pull, **order):
            if pull.updated_at and pull.updated_at < moment:
                break
            if pull.merged_at and pull.merged_at >= moment:
                numbers.append(pull.number)
        return numbers

    async def threads(self, pull: PullRequest) -> list[Thread]:
        general = self._api.each(f"{self._path}/issues/{pull.number}/comments", _Comment)
        threads = [Thread(each.node_id, [each.read()], is_inline=False) async for each in general]
        groups = defaultdict(list)
        async for each in self._api.each(f"{self._path}/pulls/{pull.number}/comments", _Comment):
            groups[each.in_reply_to_id or each.id].append(each)
        return threads + [
            Thread(group[0].node_id, [each.read() for each in group], True, group[0].place())
            for group in groups.values()
        ]

    async def file_at(self, commit: str, path: str) -> bytes | None:
        try:
            found = await self._api.get(f"{self._path}/contents/{quote(path)}", _File, ref=commit)
        except RefusedError as error:
            if error.status != 404:
                raise
            return None
        return found.content

    async def is_by_a_maintainer(self, comment: Comment) -> bool:
        if comment.author and comment.author not in self._maintainers:
            path = f"{self._path}/collaborators/{quote(comment.author, safe='')}/permission"
            try:
                may_push = (await self._api.get(path, _Permission)).permission in ("admin", "write")
            except RefusedError:  # Not every token may ask, and then GitHub's label has to do.
                may_push = comment.association in ("OWNER", "MEMBER", "COLLABORATOR")
            self._maintainers[comment.author] = may_push
        return self._maintainers.get(comment.author, False)

    async def may_be_ours(self, comment: Comment) -> bool:
        if comment.is_by_a_bot:
            return True
        if self._own_login is None:
            try:
                self._own_login = (await self._api.get("user", _User)).login
            except RefusedError:  # The token of a workflow or an app belongs to no user.
                self._own_login = ""
        return "" != comment.author == self._own_login or await self.is_by_a_maintainer(comment)

    async def add_summary(self, pull: PullRequest, body: str) -> None:
        await self._api.send("POST", f"{self._path}/issues/{pull.number}/comments", {"body": body})

    async def add_inline(self, pull: PullRequest, place: Place, old_file: str, body: str) -> None:
        where = {"commit_id": place.commit, "path": place.file, "line": place.last, "side": "RIGHT"}
        if place.first < place.last:
            where |= {"start_line": place.first, "start_side": "RIGHT"}
        path = f"{self._path}/pulls/{pull.number}/comments"
        await self._api.send("POST", path, {"body": body, **where})

    async def edit(self, pull: PullRequest, thread: Thread, body: str) -> None:
        kind = "pulls" if thread.is_inline else "issues"
        path = f"{self._path}/{kind}/comments/{thread.comments[0].id}"
        await self._api.send("PATCH", path, {"body": body})

    async def set_resolved(self, pull: PullRequest, thread: Thread, *, resolved: bool) -> None:
        if self._thread_ids is None:
            self._thread_ids = await self._threads_by_first_comment(pull)
        if thread_id := self._thread_ids.get(thread.id):
            verb = "resolve" if resolved else "unresolve"
            await self._graphql(_SET_RESOLVED % verb, threadId=thread_id)

    async def _threads_by_first_comment(self, pull: PullRequest) -> dict[str, str]:
        owner, _, name = self._repository.partition("/")
        found, after = dict[str, str](), None
        for _ in range(_MOST_THREAD_PAGES):
            data = await self._graphql(
                _THREADS, owner=owner, name=name, number=pull.number, after=after
            )
            for key in ("repository", "pullRequest", "reviewThreads"):
                data = data.get(key) or {}
            page = self._api.parsed(data, _ThreadPage)
            found |= {first.id: each.id for each in page.nodes for first in each.comments.nodes}
            if not page.page.more:
                break
            after = page.page.end
        return found

    async def _graphql(self, query: str, **variables: object) -> dict[str, Any]:
        # GitHub Enterprise Server has it at /api/graphql, beside /api/v3.
        path = "../graphql" if self._api.url.endswith("/api/v3") else "graphql"
        response = await self._api.send("POST", path, {"query": query, "variables": variables})
        reply = self._api.parsed(self._api.json_of(response), _Reply)
        if reply.errors:
            problem = one_line(str(reply.errors[0].get("message")), 200)
            hint = "A workflow's token needs `contents: write` to resolve a thread."
            raise RefusedError(403, f"GitHub refused: {problem}.", hint)
        return reply.data or {}
