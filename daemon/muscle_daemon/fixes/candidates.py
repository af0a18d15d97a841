"""Choose the findings to fix, and get a patch for each, from its own rewrite or from the model."""

import contextlib
import os
import stat
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from muscle_client.wire.decoding import decode
from muscle_daemon.domain.finding import Finding, harmed_place, in_its_file
from muscle_daemon.domain.fixing import Verdict
from muscle_daemon.domain.source import Source
from muscle_daemon.domain.text import plain
from muscle_daemon.domain.tool import RefusedError
from muscle_daemon.fixes import guards, patch, proposals, screening
from muscle_daemon.fixes.patch import Edit, FileChange, PatchError
from muscle_daemon.fixes.records import FixRecord
from muscle_daemon.fixes.verifier import TestedChange
from muscle_daemon.languages import language_in
from muscle_daemon.models.failures import ModelError
from muscle_daemon.models.session import ModelSession
from muscle_daemon.runtime.request import Request
from muscle_daemon.system.masking import MASK, mask, mask_source
from muscle_daemon.system.secrets import is_secret_file
from muscle_daemon.system.settings import Settings
from muscle_daemon.workspace import content, editing, tree
from muscle_daemon.workspace.editing import EditError

_EASY_LINES = 12


@dataclass(eq=False)
class Candidate(TestedChange):
    origin: str = "model"
    edits: list[Edit] = field(default_factory=list)
    diff: str = ""

    @property
    def finding(self) -> Finding:
        return self.findings[0]

    @property
    def files(self) -> set[str]:
        return {edit.file for edit in self.edits}

    @property
    def standing(self) -> bool:
        return self.verdict.verification == "passed"


@dataclass
class Originals:
    """Holds the user's files as the review saw them. Every patch is made against these texts."""

    root: str
    secrets: frozenset[str] = field(repr=False)
    data: dict[str, bytes] = field(default_factory=dict, repr=False)

    def text(self, path: str) -> str:
        """Return a file's original text, or raise EditError if the file may not be edited."""
        if path not in self.data:
            data = None if is_secret_file(path) else editing.read(self.root, path)
            if data is None or decode(data) is None:
                raise EditError(f"{path} is missing, is not text, or holds credentials")
            if not os.stat(os.path.join(self.root, path)).st_mode & stat.S_IWUSR:
                raise EditError(f"{path} is read-only")
            self.data[path] = data
        return content.text_of(path, self.data[path]) or ""

    def line_in_file(self, finding: Finding) -> int:
        found = finding.cell and content.from_bytes(finding.file, self.data[finding.file])
        return in_its_file(finding, found.facts.file_lines).line if found else finding.line

    def masked(self, path: str) -> str:
        return _masked(path, self.text(path), self.secrets)

    def texts_with(self, candidates: Iterable[Candidate]) -> dict[str, str]:
        edits = [edit for candidate in candidates for edit in candidate.edits]
        return {
            path: patch.applied(self.text(path), (edit for edit in edits if edit.file == path))
            for path in dict.fromkeys(edit.file for edit in edits)
        }

    def encoded(self, texts: Mapping[str, str]) -> dict[str, bytes]:
        return {path: editing.saved_as(path, self.data[path], text) for path, text in texts.items()}


@dataclass
class ChosenFixes:
    originals: Originals
    candidates: list[Candidate] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    """Maps the id of each finding for which no fix was tried to the reason."""
    model_failure: ModelError | None = None


async def choose(
    request: Request,
    settings: Settings,
    findings: Sequence[Finding],
    sources: Mapping[str, Source],
    earlier: Sequence[FixRecord],
    session: ModelSession | None,
    *,
    most: int,
    easy_only: bool,
) -> ChosenFixes:
    """Make patches, given `findings` most severe first and `earlier` attempts newest first."""
    secrets = request.secrets(session.endpoint if session else None)
    choice = ChosenFixes(Originals(request.project.checkout, secrets))
    # Findings whose fixes keep failing go last, or they would use up the limit on every run.
    misses = Counter[str]()
    for record in (record for record in earlier if record.verification != "passed"):
        misses[record.finding] += record.attempts
    asked = 0

    def priority(finding: Finding) -> tuple[int, bool, bool]:
        is_style = finding.category == "style"
        return misses[finding.id], is_style, finding.fix is None

    for finding in sorted(findings, key=priority):
        if finding.state == "lead":
            choice.left[finding.id] = (
                "it is only a lead; `muscle findings confirm` makes it a finding"
            )
            continue
        last = next((r for r in earlier if r.finding == finding.id and r.state == "rejected"), None)
        try:
            text = choice.originals.text(finding.file)
        except EditError as error:
            choice.left[finding.id] = str(error)
            continue
        ask = session and not easy_only and (not finding.fix or last)
        at_limit = len(choice.candidates) >= most or (ask and asked >= 2 * most)
        if content.from_text(finding.file, text).facts.digest != sources[finding.file].digest:
            choice.left[finding.id] = f"{finding.file} is no longer as it was reviewed"
        elif easy_only and not _is_easy(finding):
            choice.left[finding.id] = "it has no small, exact fix"
        elif (ask or finding.fix) and at_limit:
            choice.left[finding.id] = "--max-fixes was reached"
        else:
            replacements = []
            if session and ask:
                asked += 1
                harmed = await _harmed_code(request, settings, finding, secrets)
                replacements = await _from_model(session, finding, last, harmed, choice)
            by_model = bool(replacements) or finding.source in ("model", "agent")
            origin = "model" if by_model else finding.source
            if finding.fix and not replacements:
                replacements = [[finding.file, finding.fix.old, finding.fix.new]]
            if replacements:
                candidate = Candidate(Verdict(), [finding], mechanical=not by_model, origin=origin)
                await _admit(request, settings, candidate, replacements, choice)
            else:
                choice.left.setdefault(finding.id, "it has no exact fix, and no model is set up")
    return choice


def _masked(path: str, text: str, secrets: frozenset[str]) -> str:
    return mask_source(text, secrets, code=language_in(path, text).kind == "code").text


def _is_easy(finding: Finding) -> bool:
    fix = finding.fix
    return fix is not None and max(fix.old.count("\n"), fix.new.count("\n")) < _EASY_LINES


async def _harmed_code(
    request: Request, settings: Settings, finding: Finding, secrets: frozenset[str]
) -> tuple[str, int, list[str]] | None:
    """Read the other file that a finding says its change breaks, if a model may see that file."""
    place, review, services = harmed_place(finding), settings.review, request.services
    if not place or place[0] == finding.file or not review.context_bytes:
        return None
    where = request.project, request.git, services.address.scratch, services.files
    async with tree.opened(*where, review.max_file_bytes, secrets) as files:
        files.leave_out(review.exclude)
        with contextlib.suppress(RefusedError):
            return *place, await files.lines(place[0])
    return None


async def _from_model(
    session: ModelSession,
    finding: Finding,
    last: FixRecord | None,
    harmed: tuple[str, int, list[str]] | None,
    choice: ChosenFixes,
) -> list[list[str]]:
    lines = choice.originals.masked(finding.file).split("\n")
    answer = await proposals.fix(session, finding, lines, last, harmed)
    rows = [proposals.fields(item, "file", "old", "new") for item in answer.items]
    if answer.failure and answer.failure.kind in ("fatal", "passing", "timed_out", "unaffordable"):
        choice.model_failure = answer.failure
    if answer.failure or not rows or None in rows:  # Half a fix is worse than none.
        if not finding.fix:
            why = f": {answer.failure.reason}" if answer.failure else ""
            choice.left[finding.id] = f"the model gave no fix{why}"
        return []
    return [row for row in rows if row]


async def _admit(
    request: Request,
    settings: Settings,
    candidate: Candidate,
    replacements: list[list[str]],
    choice: ChosenFixes,
) -> None:
    finding, originals, verdict = candidate.finding, choice.originals, candidate.verdict
    try:
        _make_patch(candidate, replacements, originals)
    except (EditError, PatchError) as error:
        candidate.edits = []
        verdict.fail(plain(mask(str(error), originals.secrets), 300))
        choice.candidates.append(candidate)
        return
    for other in (other for other in choice.candidates if other.standing):
        if other.edits == candidate.edits:
            other.findings.append(finding)
            return
        if patch.overlap(other.edits, candidate.edits):
            choice.left[finding.id] = "another fix changes the same lines; review again afterwards"
            return
    choice.candidates.append(candidate)
    texts = originals.texts_with([candidate])
    changes = [FileChange(path, originals.text(path), text) for path, text in texts.items()]
    code_changed = await screening.screen(request, settings, changes, [finding], verdict)
    candidate.lines = {p: [] for p, text in texts.items() if language_in(p, text).kind == "code"}
    if not code_changed and not candidate.mechanical:
        verdict.fail("it changes only comments or layout")
    for change in changes:
        path, is_judge = change.path, guards.is_check_file(change.path)
        if is_judge and path != finding.file:
            verdict.fail(f"it edits {path}, which has a say in what passes")
        elif (is_judge or guards.edits_inline_tests(change)) and not candidate.mechanical:
            verdict.doubt(f"it edits the checks in {path}, which cannot vouch for themselves")


def _make_patch(candidate: Candidate, replacements: list[list[str]], originals: Originals) -> None:
    finding, texts = candidate.finding, dict[str, str]()
    for name, old, new in replacements:
        path = name.strip().removeprefix("./")
        if MASK in old + new:
            raise PatchError("it holds a masked secret, which would replace the real one")
        if plain(new, len(new)) != new:
            raise PatchError("it holds control characters")
        near = (finding.line, finding.end_line) if path == finding.file else None
        texts[path] = patch.replaced(texts.get(path) or originals.text(path), old, new, near)
    for path, text in texts.items():
        edits = patch.edits_between(path, originals.text(path), text)
        before, after = originals.masked(path), _masked(path, text, originals.secrets)
        for masked, side_edits in ((before, edits), (after, patch.inverse(edits))):
            lines = masked.split("\n")
            if any(lines[edit.at : edit.end] != edit.old for edit in side_edits):
                raise PatchError("it changes a line that holds a secret")
        candidate.edits += edits
        candidate.diff += plain(patch.unified(path, before, patch.applied(before, edits)), 50_000)
    if not candidate.edits:
        raise PatchError("it changes nothing")
    originals.encoded(texts)
