"""Define what muscle needs from a service that hosts pull requests."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Protocol

from pydantic import Field

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class PullRequest(NamedTuple):
    number: int
    title: str
    description: str
    author: str
    head: str
    base: str
    """This is a commit of the target branch, at or after the point where the request left it."""
    start: str = ""
    """This is the tip of the target branch, which GitLab wants with every comment on a line."""
    url: str = ""


class Comment(NamedTuple):
    id: int
    body: str
    author: str
    author_id: int
    is_by_a_bot: bool = False
    association: str = ""
    """This is how GitHub relates the author to the repository."""


class Place(NamedTuple):
    file: str
    first: int
    last: int
    commit: str
    """This is the commit in which the lines have those numbers."""


class Thread(NamedTuple):
    id: str
    comments: Sequence[Comment]
    is_inline: bool
    place: Place | None = None
    """This is None unless the thread is on lines of the new code."""


class Forge(Protocol):
    name: str

    def suggestion_tag(self, lines: int) -> str:
        """Return the tag of a code fence that offers to replace the lines of its comment."""

    async def pull_request(self, number: int) -> PullRequest: ...

    async def open_from(self, branch: str) -> list[int]: ...

    async def merged_since(self, moment: str) -> list[int]:
        """List the requests that were merged after an ISO time, newest first."""

    async def threads(self, pull: PullRequest) -> list[Thread]: ...

    async def file_at(self, commit: str, path: str) -> bytes | None: ...

    async def is_by_a_maintainer(self, comment: Comment) -> bool: ...

    async def may_be_ours(self, comment: Comment) -> bool:
        """Tell whether a comment's author can have run muscle here. Anyone can copy a marker."""

    async def add_summary(self, pull: PullRequest, body: str) -> None: ...

    async def add_inline(
        self, pull: PullRequest, place: Place, old_file: str, body: str
    ) -> None: ...

    async def edit(self, pull: PullRequest, thread: Thread, body: str) -> None:
        """Replace the text of a thread's first comment."""

    async def set_resolved(self, pull: PullRequest, thread: Thread, *, resolved: bool) -> None: ...
