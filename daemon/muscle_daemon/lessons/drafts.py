"""Check a lesson that a model or a person wrote, by running its trigger. No model is asked."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import anyio
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from muscle_daemon import languages
from muscle_daemon.analyzers import learned, prefilter
from muscle_daemon.domain import globs
from muscle_daemon.domain.encoding import data_fault, parse_untrusted_json
from muscle_daemon.domain.finding import SEVERITIES, Finding, Level, Origin, rank
from muscle_daemon.domain.memory import WRITTEN, Contract, Rule, Trigger
from muscle_daemon.domain.record import without_blanks
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import digest, now, one_line, plain
from muscle_daemon.lessons import dollars, origins, rule_files, stage
from muscle_daemon.lessons.mining import MinedFix
from muscle_daemon.memory import rules
from muscle_daemon.stages import static
from muscle_daemon.stages.context import StageContext, unreadable
from muscle_daemon.system.masking import MASK, mask
from muscle_daemon.workspace import content

MOST_PLACES = 100

_LONGEST_TRIGGER = 4000
# A guard is often added some lines above the code that needed it.
_NEAR_THE_FIX = 20
_DIALECTS = (("typescript", "tsx", "javascript"), ("c", "cpp"))


class RejectedError(Exception):
    """A lesson is not admitted, for a reason that its writer can act on."""


def _unquoted(value: Any) -> Any:
    """Read JSON from a string, in which a provider with strict schemas has to send it."""
    return parse_untrusted_json(value or "{}", strict=False) if isinstance(value, str) else value


_Object = Annotated[dict[str, Any], BeforeValidator(_unquoted)]


class Draft(BaseModel):
    model_config = ConfigDict(defer_build=True, str_strip_whitespace=True)

    mistake: str = Field(min_length=1)
    language: str = ""
    trigger: _Object = {}
    constraints: _Object = {}
    utils: _Object = {}
    question: str = ""
    paths: list[str] = Field(default=[], max_length=20)
    severity: Annotated[Level, BeforeValidator(lambda word: str(word).lower())] = "medium"
    bad: str = ""
    good: str = ""
    function: str = ""


def read(given: Any, secrets: frozenset[str]) -> Draft:
    _require_data(given)
    try:
        draft = Draft.model_validate(without_blanks(given))
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"])) or "the lesson"
        raise RejectedError(f"`{name}`: {first['msg']}.") from None
    if isinstance(inner := draft.trigger.get("rule"), dict):  # A whole ast-grep file was given.
        draft.constraints = draft.constraints or draft.trigger.get("constraints") or {}
        draft.utils, draft.trigger = draft.utils or draft.trigger.get("utils") or {}, inner
    _require_data(matching := [draft.trigger, draft.constraints, draft.utils])
    written = json.dumps(matching)
    if len(written) > _LONGEST_TRIGGER:
        raise RejectedError(f"Its trigger is longer than {_LONGEST_TRIGGER:,} characters.")
    # Words joined by `|` are a choice, though together they can look like a key.
    if MASK in mask(written.replace("|", " "), secrets):
        raise RejectedError("Its trigger holds a secret.")
    draft.mistake = one_line(mask(draft.mistake[:2000], secrets), 300)
    draft.question = one_line(mask(draft.question[:2000], secrets), 600)
    draft.good = plain(mask(draft.good[:4000], secrets), 1000)
    draft.paths = [one_line(glob, 300).removeprefix("./") for glob in draft.paths]
    return draft


def _require_data(value: Any) -> None:
    if fault := data_fault(value):
        raise RejectedError(f"It cannot be stored, as {fault}.")


async def admitted(
    draft: Draft,
    fix: MinedFix | None,
    tree: Sequence[Source],
    context: StageContext,
    *,
    stated: bool,
) -> Rule:
    """Return the rule for a draft, or raise `RejectedError`. A `stated` one is the user's."""
    rule = Rule(
        id=rules.new_id(),
        text=draft.mistake,
        category="best_practice" if stated else "correctness",
        severity=SEVERITIES[rank(draft.severity)],
        scope="**",
        status="active",
        origin="user" if stated else learned.SOURCE,
        confirmed=stated,
        created_at=now(),
    )
    if not draft.trigger:
        rule.contract = await anyio.to_thread.run_sync(_contract, draft, fix, tree)
        return rule
    rule.check = trigger = _trigger(draft)
    matching = trigger.rule, trigger.beside, trigger.languages[0], trigger.paths
    rule.kind = "check-" + digest(*matching, draft.mistake)[:10]
    await _keep_valid_languages(rule, context.scratch)
    if fix and (origin := await _origin(rule, fix, context)):
        trigger.origins = [origin]
    elif not await _matches_example(rule, draft.bad, context):
        if not fix and not draft.bad:
            raise RejectedError("It needs `bad`: code that makes the mistake, to test it on.")
        target = "the code that the fix changed, as it was before" if fix else "`bad`"
        raise RejectedError(f"Its trigger does not match {target}.")
    elif fix:
        trigger.origins = [origins.at(fix, fix.files[0], None)]
    if fix:
        trigger.diff = origins.diff_around(fix, trigger.origins[0])
        trigger.caught_by = await _bundled_rule(fix, trigger.origins[0], context)
    if stated and await _matches_example(rule, draft.good, context):
        raise RejectedError("Its trigger also matches `good`.")
    found = await _in_the_tree(rule, tree, context)
    if len(found) > MOST_PLACES:
        some = "; ".join(one_line(f.quote, 80) for f in found[:: len(found) // 4])
        raise RejectedError(
            f"Its trigger matches {len(found):,} places, and may match {MOST_PLACES}. Narrow it, "
            f"or give `paths`. Among them: {some}"
        )
    trigger.violating, rule.scope = len(found), scope_of(trigger)
    return rule


def _trigger(draft: Draft) -> Trigger:
    name, beside = draft.language.lower(), {"constraints": draft.constraints, "utils": draft.utils}
    grammar, paths = learned.GRAMMAR_NAMES.get(name), draft.paths
    if not name:
        raise RejectedError("It names no `language`.")
    if draft.trigger.keys() == {"regex"}:
        grammars, paths = [learned.TEXT], paths or _files_in(name)
    elif grammar is None:
        problem = f"ast-grep has no grammar for {one_line(name, 30)}"
        raise RejectedError(f'{problem}. Give a trigger of the form {{"regex": "..."}}.')
    else:
        related = next((each for each in _DIALECTS if grammar in each), ())
        grammars = [*dict.fromkeys([grammar, *related])]
    pattern, literal = draft.trigger.get("pattern"), dollars.meant_literally(grammars[0], draft.bad)
    rule = _as_a_call(_with_or_without_brackets(draft.trigger, grammars[0]), grammars[0])
    return Trigger(
        edit=WRITTEN,
        pattern=pattern if isinstance(pattern, str) else json.dumps(draft.trigger),
        rule=dollars.pinned(rule, literal),
        beside={key: dollars.pinned(value, literal) for key, value in beside.items() if value},
        fix=None,
        languages=grammars,
        needs=[],
        origins=[],
        conforming=0,
        violating=0,
        local=False,
        question=draft.question or f"Does this code make the mistake? {draft.mistake}",
        paths=paths,
        good=draft.good,
    )


def _as_a_call(rule: dict[str, Any], grammar: str) -> dict[str, Any]:
    """Keep C's grammar from reading a lone `free($P)` as a type or a declaration."""
    pattern = rule.get("pattern")
    if grammar not in ("c", "cpp") or not re.fullmatch(r"[\w$:]+\([^();]*\)", str(pattern)):
        return rule
    context = f"void f() {{ return {pattern}; }}"
    return rule | {"pattern": {"context": context, "selector": "call_expression"}}


def _with_or_without_brackets(rule: dict[str, Any], grammar: str) -> dict[str, Any]:
    """Let the pattern for a call of Ruby match it without its brackets too."""
    call = re.fullmatch(r"""([\w$@.:]+[?!]?)\(([\w$:"'][^()]*)\)""", str(rule.get("pattern")))
    if grammar != "ruby" or not call or "any" in rule:
        return rule
    others = {key: value for key, value in rule.items() if key != "pattern"}
    return others | {"any": [{"pattern": call[0]}, {"pattern": f"{call[1]} {call[2]}"}]}


def _files_in(language: str) -> list[str]:
    """Return globs for a language's files. An unknown name may be an extension or a file's name."""
    for spec in languages.ALL:
        if spec.name == languages.named(language):
            return [f"**/*.{each}" for group in spec.extensions for each in group.split()]
    if language == learned.TEXT:
        return []
    grammar = learned.GRAMMAR_NAMES.get(language)
    aliases = [name for name, own in learned.GRAMMAR_NAMES.items() if own == grammar]
    extensions = {"markdown": ["md"], "protobuf": ["proto"], "perl": ["pl", "pm"]}.get(language)
    named = [f"**/*.{each}" for each in extensions or aliases or [language]]
    return named if extensions or aliases else [*named, f"**/{language.title()}*"]


async def _keep_valid_languages(rule: Rule, scratch: str) -> None:
    assert rule.check
    own, *related = rule_files.runnables(rule)
    if error := await learned.rule_error([own], scratch):
        raise RejectedError(f"Its trigger is not valid: {one_line(error, 400)}")
    for each in related:
        if await learned.rule_error([each], scratch):
            rule.check.languages.remove(each.language)


async def _raw_matches(
    rule: Rule, texts: Mapping[str, str], context: StageContext
) -> list[Finding]:
    sources = [content.from_text(path, text).source(path) for path, text in texts.items()]
    anywhere = [each._replace(files=()) for each in rule_files.runnables(rule)]
    outcome = await stage.matches(anywhere, sources, context)
    if outcome.failed:
        raise RejectedError(f"Its trigger cannot run: {outcome.failed[0].reason}")
    return outcome.findings + outcome.silenced


async def _matches_example(rule: Rule, code: str, context: StageContext) -> bool:
    assert rule.check
    if not code:
        return False
    suffix = learned.SUFFIXES.get(rule.check.languages[0], "txt")
    # Many grammars read a statement only inside a function, or a class.
    frames = (
        "{}",
        "func f() {{\n{}\n}}",
        "fn f() {{\n{}\n}}",
        "class C {{ void f() {{\n{}\n}} }}",
        "<?php\n{}",
    )
    texts = {f"example{n}.{suffix}": frame.format(code) + "\n" for n, frame in enumerate(frames)}
    return bool(await _raw_matches(rule, texts, context))


async def _origin(rule: Rule, fix: MinedFix, context: StageContext) -> Origin | None:
    """Describe the edit nearest to a match in the old code, if any match is near an edit."""
    files = {file.path: file for file in fix.files}
    found = await _raw_matches(rule, {path: file.before for path, file in files.items()}, context)

    def nearest() -> Origin | None:
        edits = {path: origins.edits_in(files[path]) for path in {match.file for match in found}}
        gaps = [
            (max(0, a + 1 - match.end_line, match.line - b), match.file, (a, b, c, d))
            for match in found
            for a, b, c, d in edits[match.file]
        ]
        if not gaps or min(gaps)[0] > _NEAR_THE_FIX:
            return None
        _, path, edit = min(gaps)
        return origins.at(fix, files[path], edit)

    return await anyio.to_thread.run_sync(nearest)


async def _bundled_rule(fix: MinedFix, origin: Origin, context: StageContext) -> str:
    """Return the analyzers' rule that reported the old code, and that the fix satisfied."""
    file = next(file for file in fix.files if file.path == origin.file)
    versions = (content.from_text(file.path, text).source(file.path) for text in file[2:])
    old, new = [(await static.review([source], context)).findings for source in versions]
    gone = Counter(f.rule for f in old) - Counter(f.rule for f in new)
    last = origin.line + origin.before.count("\n")
    here = (f for f in old if f.line <= last and origin.line <= f.end_line)
    return next((f.rule for f in here if f.rule and gone[f.rule]), "")


async def _in_the_tree(rule: Rule, tree: Sequence[Source], context: StageContext) -> list[Finding]:
    assert rule.check
    needs, runnables = prefilter.needs_of(rule.check.rule), rule_files.runnables(rule)

    def candidates() -> list[Source]:
        grammars = {each.language for each in runnables}
        own = [s for s in tree if learned.TEXT in grammars or learned.grammar_in(s) in grammars]
        lost = unreadable(own)
        return [s for s in own if s not in lost and prefilter.are_met(needs, s.read())]

    sources = await anyio.to_thread.run_sync(candidates)
    outcome = await stage.review(stage.LoadedTriggers(runnables), sources, context)
    if outcome.failed:
        raise RejectedError(f"Its trigger cannot run: {outcome.failed[0].reason}")
    return outcome.findings


def scope_of(trigger: Trigger) -> str:
    if len(trigger.paths) == 1:
        return trigger.paths[0]
    if len(trigger.languages) == 1 and (suffix := learned.SUFFIXES.get(trigger.languages[0])):
        return f"**/*.{suffix}"
    return "**"


def _contract(draft: Draft, fix: MinedFix | None, tree: Sequence[Source]) -> Contract:
    path, _, name = draft.function.rpartition(":")
    name = name.rpartition(".")[2].removesuffix("()")
    if not name:
        raise RejectedError("It has neither a `trigger` nor a `function`.")
    wanted = [path] if path else [file.path for file in fix.files] if fix else []
    for source in tree:
        if any(globs.matches(each, source.path) for each in wanted) and name in source.read():
            return Contract(file=source.path, function=name)
    raise RejectedError(
        f"There is no function {one_line(draft.function, 200)}. Give it as `path:name`."
    )
