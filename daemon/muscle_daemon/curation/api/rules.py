"""Declare the operations that list, show, add, confirm, archive and consolidate rules."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, get_args

from pydantic import Field
from sqlalchemy import Connection

from muscle_client.wire.errors import EXIT_INCOMPLETE, MuscleError
from muscle_daemon.curation import consolidation
from muscle_daemon.curation.stories import RuleDetail, detail, is_on_loan, standing
from muscle_daemon.domain import globs
from muscle_daemon.domain.encoding import parse_untrusted_json
from muscle_daemon.domain.finding import SEVERITIES, Category, Level, in_its_file, rank
from muscle_daemon.domain.memory import Citation, Rule, RuleStatus
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import now, one_line
from muscle_daemon.jobs.job import Job, Plan
from muscle_daemon.lessons import drafts, places, rule_files, stage, teaching, verdicts, writing
from muscle_daemon.lessons.studying import Study
from muscle_daemon.lessons.verdicts import MatchVerdict
from muscle_daemon.lessons.writing import Writer
from muscle_daemon.memory import loans, rule_edits, rules, transaction, views
from muscle_daemon.memory.rules import RuleView, viewed
from muscle_daemon.models import endpoint, routes
from muscle_daemon.models.agent import is_agent
from muscle_daemon.publishing import publish, statement
from muscle_daemon.runtime.operation import (
    Params,
    UsesModel,
    checked_scope,
    operation,
    option,
    text_of,
)
from muscle_daemon.runtime.request import Request
from muscle_daemon.stages import context
from muscle_daemon.stages.prompt import view_of
from muscle_daemon.system.settings import Settings
from muscle_daemon.team import sharing, sync
from muscle_daemon.workspace import sparse

_LONGEST_LESSON = 20_000


class ListRulesParams(Params):
    status: Literal[RuleStatus, "all"] = option("active", "Which to list.", flags="--state")
    file: str | None = option(
        None, "Only those that apply to this path, from the root.", metavar="PATH"
    )
    limit: int = option(100, "How many to list.", flags="-n", ge=1, le=100_000)


class Rules(Record):
    rules: list[RuleView]
    more: bool
    warnings: list[str] = Field(default=[])


@operation("rules.list", effect="read")
async def list_(request: Request, params: ListRulesParams) -> Rules:
    """List rules, highest score first."""

    def read(connection: Connection) -> Rules:
        statuses = get_args(RuleStatus) if params.status == "all" else [params.status]
        found = rules.with_status(connection, statuses, None if params.file else params.limit + 1)
        found = [r for r in found if not params.file or globs.matches(r.scope, params.file)]
        more = len(found) > params.limit
        return Rules(rules=viewed(connection, found[: params.limit]), more=more)

    await sync.readable(request)
    listed = await request.database.read(read)
    return listed.model_copy(update={"warnings": await sync.warnings(request)})


class OneRule(Params):
    id: str = option(..., "The rule's id.", positional=True)


@operation("rules.show", effect="read")
async def show(request: Request, params: OneRule) -> RuleDetail:
    """Show one rule, with its score and the code that it cites."""
    await sync.readable(request)
    found = await request.database.read(detail, params.id)
    found.findings = (await views.of(request)).apply(found.findings)
    return found


class AddRuleParams(UsesModel):
    text: str | None = option(
        None, "The rule, in a sentence.", positional=True, pattern=r"\S", max_length=500
    )
    file: str | None = option(
        None,
        "A lesson as JSON, with its trigger, or `-` for standard input.",
        metavar="FILE",
        read_into="lesson",
    )
    lesson: str | None = option(None, "That JSON itself.", metavar="JSON")
    scope: str = option("**", "The files that it applies to.", metavar="GLOB")
    severity: Level = option("medium", "How bad it is to break it.", flags="-s")
    category: Category = option("best_practice", "What it is about.", flags="-c")
    cite: str | None = option(
        None, "Code that it rests on. It goes stale when that goes.", metavar="FILE:LINE"
    )


class ChangedRule(RuleView):
    files: list[str] = Field(description="The files that were written or removed.")
    warnings: list[str]
    removed: list[str] = Field(default=[], description="Those of them that were removed.")


@operation("rules.add", effect="record")
async def add(request: Request, params: AddRuleParams) -> ChangedRule | Plan:
    """Add a rule of your own. It counts as confirmed, and is published.

    With --provider, a model gives it a trigger at once, and otherwise at the next `muscle learn`.
    """
    settings, lesson = (
        request.configuration().settings,
        text_of(request, params.file, params.lesson),
    )
    if lesson is not None and params.text is None:
        return await _add_lesson(request, settings, lesson, params)
    if lesson is not None or params.text is None:
        raise MuscleError(
            "INVALID_PARAMS",
            "Give the rule either in words or as a lesson.",
            "Pass TEXT or --file.",
        )
    model = routes.resolve(request.caller, settings.model, "find")
    if isinstance(model, endpoint.NoModel) and params.provider not in (None, "none", "auto"):
        raise MuscleError(
            "NO_MODEL", f"This needs a model, but {model.reason}.", model.hint, EXIT_INCOMPLETE
        )
    rule = Rule(
        id=rules.new_id(),
        text=one_line(request.masked(params.text), 500),
        category=params.category,
        severity=SEVERITIES[rank(params.severity)],
        scope=checked_scope(params.scope),
        status="active",
        origin="user",
        confirmed=True,
        citation=None if params.cite is None else _citation(request, params.cite, settings),
        created_at=now(),
    )
    if settings.team.enabled:
        rule.id = rules.id_for(rule.text, rule.scope)
    added = await _change(request, settings, lambda c: rule_edits.add(c, rule, settings.memory))
    if isinstance(model, endpoint.NoModel) or not (params.provider or is_agent(model)):
        return added

    async def run(job: Job) -> dict[str, Any]:
        async with request.model_session(model, settings.model, job) as session:
            assert session
            tree = await teaching.present_tree(request, settings)
            reading = replace(context.reading_context(request), credentials=request.secrets(model))
            study = Study(request, settings, Writer(session, tree.sources, reading))
            if not added.check and not added.contract:
                await study.of_statement(added)
        result = await _change(request, settings, lambda c: rules.find(c, added.id))
        result.files = [*dict.fromkeys(added.files + result.files)]
        result.warnings += study.writer.warnings
        return result.model_dump()

    pinned = params.model_dump(exclude_defaults=True)
    return Plan(run, pinned, added.id, model=model.identity, repeatable=True)


async def _add_lesson(
    request: Request, settings: Settings, text: str, params: AddRuleParams
) -> ChangedRule:
    request.memory()
    if unused := params.model_fields_set & {"scope", "severity", "cite"}:
        message = f"--{min(unused)} does not go with --file."
        raise MuscleError("INVALID_PARAMS", message, "A lesson has its own `paths` and `severity`.")
    if len(text) > _LONGEST_LESSON:
        message = f"The lesson has {len(text):,} characters, and the limit is {_LONGEST_LESSON:,}."
        raise MuscleError("TOO_LARGE", message, "Shorten `bad` and `good` to a few lines each.")
    tree, reading = await teaching.present_tree(request, settings), context.reading_context(request)
    try:
        draft = drafts.read(parse_untrusted_json(text), reading.credentials)
        rule = await drafts.admitted(draft, None, tree.sources, reading, stated=True)
    except (ValueError, drafts.RejectedError) as error:
        message = f"The lesson was not admitted. {one_line(str(error), 1000)}"
        raise MuscleError("BAD_INPUT", message, "Mend it, and add it again.") from None
    rule.category = params.category
    return await _change(request, settings, lambda c: writing.store(c, [rule], settings.memory)[0])


class JudgeParams(OneRule):
    at: str = option(..., "The place that its trigger matches.", metavar="FILE:LINE")
    verdict: verdicts.Word = option(..., "Whether that code makes the mistake.")
    reason: str = option(..., "Why, in a sentence.", flags="-r", pattern=r"\S", max_length=2000)


@operation("rules.judge", effect="record")
async def judge(request: Request, params: JudgeParams) -> ChangedRule:
    """Record whether a lesson's match makes the mistake. That holds until its function changes."""
    settings, reading = request.configuration().settings, context.reading_context(request)
    rule = await request.memory().read(rules.find, params.id)
    if not rule.check or not rule.check.is_written:
        message = f"Rule {rule.id} has no question to answer."
        raise MuscleError("NOT_A_CHECK", message, "Use `muscle findings confirm` or `dismiss`.")
    name, _, line = params.at.rpartition(":")
    source, runnables = context.open_source(request, name, settings), rule_files.runnables(rule)
    sources = [source] if source else []
    matched = await stage.review(stage.LoadedTriggers(runnables), sources, reading)
    found = await places.of(matched.findings, runnables, sources, reading)
    spans = [in_its_file(place.finding, place.source.file_lines) for place in found]
    here = [
        place
        for place, span in zip(found, spans, strict=True)
        if line in map(str, range(span.line, span.end_line + 1))
    ]
    if not here:
        message = f"Rule {rule.id} matches nothing at {one_line(params.at, 200)}."
        others = ", ".join(str(span.line) for span in spans[:10])
        raise MuscleError(
            "BAD_INPUT",
            message,
            f"It matches at line {others}." if others else "Write it as FILE:LINE.",
        )
    reason = one_line(request.masked(params.reason), 400)
    given = [
        MatchVerdict(
            id=p.key,
            lesson=p.trigger.id,
            file=p.source.path,
            line=p.finding.line,
            verdict=params.verdict,
            reason=reason,
            by="caller",
        )
        for p in here
    ]

    def change(connection: Connection) -> Rule:
        verdicts.record(connection, given, settings.memory)
        return rules.find(connection, rule.id)

    return await _change(request, settings, change)


@operation("rules.confirm", effect="record")
async def confirm(request: Request, params: OneRule) -> ChangedRule:
    """Vouch for a rule: it is published, and neither ages out nor goes quiet."""
    settings = request.configuration().settings
    return await _change(
        request,
        settings,
        lambda c: rule_edits.confirm(c, _own_rule(c, params.id, "promote"), settings.memory),
    )


class ArchiveRuleParams(OneRule):
    reason: str = option("No reason given.", "Why, for the record.", flags="-r")


@operation("rules.archive", effect="record")
async def archive(request: Request, params: ArchiveRuleParams) -> ChangedRule:
    """Take a rule out of prompts, host files and shared files. `rules confirm` brings it back."""
    settings = request.configuration().settings
    reason = one_line(request.masked(params.reason), 500)

    def change(connection: Connection) -> Rule:
        rule = _own_rule(connection, params.id, "archive")
        return rule_edits.archive(connection, rule, reason, settings.memory)

    return await _change(request, settings, change)


class Consolidated(Record):
    rules: list[Rule] = Field(description="Those that took in others, or got new words.")
    merged: int
    rejected: int = Field(description="Proposals that were not applied.")
    files: list[str]
    warnings: list[str]


@operation("rules.consolidate", effect="act", job=Consolidated)
async def consolidate(request: Request, params: UsesModel) -> Plan:
    """Ask the model which learned rules are one mistake, and merge those.

    Rules that you wrote or confirmed are left alone. `muscle why` keeps the old wording.
    """
    request.memory()
    settings = request.configuration().settings
    model = routes.resolve(request.caller, settings.model, "summarise")
    if isinstance(model, endpoint.NoModel):
        message = f"This needs a model, but {model.reason}."
        raise MuscleError("NO_MODEL", message, model.hint, EXIT_INCOMPLETE)

    async def run(job: Job) -> dict[str, Any]:
        session = request.session(model, settings.model, job)
        try:
            changed, merged, rejected = await consolidation.run(request, session, settings.memory)
        finally:
            await session.close()
        done = await publish.refresh(request, settings, host_files=not job.background)
        return Consolidated(
            rules=changed,
            merged=merged,
            rejected=rejected,
            files=done.written,
            warnings=done.warnings,
        ).model_dump()

    return Plan(run, {}, "learned rules", model=model.identity)


def _own_rule(connection: Connection, rule_id: str, verb: str) -> Rule:
    """Find a rule to change. Refuse a loan's rule, as the change would not reach its trigger."""
    lesson_id: str | None = one_line(rule_id, 40)
    if not rule_id.startswith(loans.PREFIX):
        if not is_on_loan(rule := rules.find(connection, rule_id)):
            return rule
        lesson_id = rule.borrowed
    message = f"{one_line(rule_id, 40)} is borrowed from another project."
    raise MuscleError("RULE_BORROWED", message, f"Run `muscle memory {verb}-lesson {lesson_id}`.")


async def _change(
    request: Request, settings: Settings, change: Callable[[Connection], Rule]
) -> ChangedRule:
    rule = await transaction.run(request, change)
    removed = await sharing.withdraw_rules(request, [rule]) if rule.archived_by == "user" else []
    done = await publish.refresh(request, settings, host_files=True)
    [view] = await request.memory().read(lambda c: viewed(c, rules.by_id(c, [rule.id])))
    held = [standing(view)] if view.publishable and statement.state(view) is None else []
    files, checkout = removed + done.written, request.project.checkout
    removed = [name for name in files if sparse.is_missing(checkout, name)]
    return ChangedRule(**dict(view), files=files, removed=removed, warnings=done.warnings + held)


def _citation(request: Request, place: str, settings: Settings) -> Citation:
    match = re.fullmatch(r"(.+):([1-9]\d{0,8})", place)
    if match and (source := context.open_source(request, match[1], settings)):
        line = int(match[2])
        quote = "".join(view_of(source, context.reading_context(request)).lines[line - 1 : line])
        if quote.strip():
            return Citation(file=source.path, line=line, quote=one_line(quote, 400))
    message = f"--cite {one_line(place, 200)} names no line of code in this checkout."
    raise MuscleError("BAD_INPUT", message, "Write it as FILE:LINE.")
