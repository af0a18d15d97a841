"""Turn fixes and statements into lessons. A request that fails is a warning, and is tried later."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.text import digest
from muscle_daemon.lessons import queue, twins, writing
from muscle_daemon.lessons.judging import Judge
from muscle_daemon.lessons.mining import MinedFix
from muscle_daemon.lessons.queue import QueuedFix
from muscle_daemon.lessons.writing import Writer
from muscle_daemon.memory import rules, transaction
from muscle_daemon.models.failures import ModelError
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages.context import StageContext
from muscle_daemon.system.process import ProcessError
from muscle_daemon.system.settings import Settings
from muscle_daemon.system.tasks import gather
from muscle_daemon.workspace import tree


@dataclass
class Study:
    request: Request
    settings: Settings
    writer: Writer
    taught: dict[str, Rule] = field(default_factory=dict)
    left: int = 0
    """This counts the fixes and statements whose request failed."""

    async def of_fixes(self, fixes: Sequence[QueuedFix]) -> None:
        copied: Sequence[Rule | None] = [None] * len(fixes)
        try:
            if fixes:
                copied = await twins.rules_for(
                    [f.fix for f in fixes], self.writer.tree, self.settings
                )
        except ProcessError as error:
            self.writer.warnings.append(str(error))
        pending, done = zip(fixes, copied, strict=True), 0

        async def worker() -> None:
            nonlocal done
            for fix, copies in pending:
                try:
                    lessons = await self.writer.from_fix(fix.fix)
                    await self._store(fix.id, [*lessons, *filter(None, [copies])], fix)
                except ModelError as error:
                    self._put_off(error)
                    await self.request.database.write(queue.count_failure, fix.id)
                self.writer.context.progress("lessons", done := done + 1, len(fixes))

        await gather([worker] * self.writer.session.concurrency)

    async def of_statement(self, rule: Rule) -> None:
        """Give a rule in words a trigger, if it can have one. The user's wording stays."""
        with self._or_later():
            text = rule.text if rule.scope == "**" else f"{rule.text}\nIt applies to {rule.scope}."
            written = await self.writer.from_words("STATEMENT", text, self._languages(), rule.scope)
            await self._store(statement_id(rule), written[:1], None, rule.id)

    async def of_guidelines(self, text: str) -> None:
        with self._or_later():
            written = await self.writer.from_words("GUIDELINES", text, self._languages())
            for rule in written:
                rule.from_guidelines = True
            await self._store(guidelines_id(text), written, None)

    @contextlib.contextmanager
    def _or_later(self) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            self._put_off(error)

    def _put_off(self, error: ModelError) -> None:
        self.left += 1
        warning = f"A lesson was not written, and will be tried later: {error.reason}."
        self.writer.warnings.append(warning)

    async def _store(
        self, done: str, written: list[Rule], fix: QueuedFix | None, into: str | None = None
    ) -> None:
        def change(connection: Connection) -> list[Rule]:
            if fix and fix.finding:
                for rule in written:
                    rule.category = fix.category
            lessons = (
                [_joined(rules.find(connection, into), each) for each in written]
                if into
                else written
            )
            stored = writing.store(connection, lessons, self.settings.memory)
            finding, taught = fix.finding if fix else None, [rule.id for rule in stored]
            queue.save(
                connection, [QueuedFix(id=done, state="done", finding=finding, taught=taught)]
            )
            return stored

        self.taught |= {rule.id: rule for rule in await transaction.run(self.request, change)}

    def _languages(self) -> str:
        code = (source for source in self.writer.tree if source.language.kind == "code")
        counts = Counter(source.language.name for source in code).most_common(5)
        return "Its files: " + ", ".join(f"{count} in {name}" for name, count in counts)


def statement_id(rule: Rule) -> str:
    return digest("statement", rule.id, rule.text)[:24]


def guidelines_id(text: str) -> str:
    return digest("guidelines", text)[:24]


def as_queued(fix: MinedFix) -> QueuedFix:
    return QueuedFix(
        id=queue.id_of(fix.files),
        state="mined",
        subject=fix.subject,
        story=fix.story,
        files=fix.files,
        commit=fix.commit,
    )


def _joined(stated: Rule, written: Rule) -> Rule:
    if written.check and stated.scope != "**":
        written.check.paths = [stated.scope]
    return stated.model_copy(
        update={"kind": written.kind, "check": written.check, "contract": written.contract}
    )


@contextlib.asynccontextmanager
async def judge(
    request: Request,
    settings: Settings,
    session: ModelSession,
    context: StageContext,
    revision: str | None = None,
    *,
    store: bool = True,
) -> AsyncIterator[Judge]:
    """Yield a judge that reads the checkout, or a commit, or git's index if `revision` is empty."""
    where = request.project, request.git, context.scratch, request.services.files
    async with tree.opened(*where, settings.review.max_file_bytes, context.credentials) as files:
        files = files if revision is None else await files.at(revision)
        files.leave_out(settings.review.exclude)
        yield Judge(request, settings, session, files, context, store)
