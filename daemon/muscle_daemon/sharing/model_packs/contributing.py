"""Turn a project's rules into a model pack that is safe to publish, and propose it."""

import os
import re
from collections.abc import Sequence

import anyio

from muscle_client.wire.errors import EXIT_INCOMPLETE, EXIT_REFUSED, MuscleError
from muscle_client.wire.project import Project
from muscle_daemon.domain.memory import Rule
from muscle_daemon.domain.record import Record
from muscle_daemon.domain.text import digest, one_line, shown_path
from muscle_daemon.publishing import escaping
from muscle_daemon.runtime.request import Request
from muscle_daemon.sharing.model_packs import bundles, sources
from muscle_daemon.sharing.model_packs.bundles import Advice, Bundle
from muscle_daemon.system import process
from muscle_daemon.system.scratch import scratch_folder
from muscle_daemon.system.scrubbing import scrub
from muscle_daemon.workspace.git import Git

_REJECTION_REASONS = {
    "borrowed": "it is another project's",
    "project_specific": "too little is left without this project's names",
    "private_code": "it is about this project's own code",
    "unsafe": "it reads like an order to an agent",
}


class ContributedRule(Record):
    rule: str
    text: str
    removed: list[str]


class Rejected(Record):
    rule: str
    reason: str


class Submitted(Record):
    repository: str
    branch: str
    lessons: int
    pull_request: str | None
    warnings: list[str]
    exit_code: int


async def scrubbed(
    request: Request, rules: Sequence[Rule]
) -> tuple[list[ContributedRule], list[Rejected]]:
    """Scrub rules as if lending them to an empty project, and list those that are rejected."""
    from muscle_daemon.sharing import offers, privacy  # Most daemons never need these.
    from muscle_daemon.sharing.census import Census

    scratch, accepted, rejected = request.services.address.scratch, [], []
    own = await Census.of(request.project, request.git, scratch)
    history = await own.history()
    async with scratch_folder(scratch) as folder:
        empty = Project(folder, folder)
        borrower = await Census.of(empty, Git.of(empty, request.caller), scratch)
        private = await anyio.to_thread.run_sync(
            privacy.between, own, history, borrower, offers.texts_of(rules), request.secrets()
        )
    for rule in rules:
        made = offers.of([rule], private, escaping.is_hostile)
        if offer := made.by_rule.get(rule.id):
            text = f"Look for this: {offer.text.rstrip('.')}. {offer.advice or ''}"
            text = one_line(text, bundles.LONGEST_LESSON)
            accepted.append(ContributedRule(rule=rule.id, text=text, removed=sorted(made.scrubbed)))
        else:
            why = next(iter(made.left_out))
            rejected.append(Rejected(rule=rule.id, reason=_REJECTION_REASONS.get(why, why)))
    return accepted, rejected


def candidate(key: str, leaving: Sequence[ContributedRule]) -> Bundle:
    """Build a pack from the rules' texts alone, so that no id, date or path leads back here."""
    texts = list(dict.fromkeys(each.text for each in leaving))[: bundles.MOST_LESSONS]
    lessons = [
        Advice(canonical_model_key=key, lesson_key=digest(text)[:12], lesson_text=text)
        for text in texts
    ]
    return bundles.new(key, None, "0.1.0", lessons)


def require_public(request: Request, bundle: Bundle) -> None:
    """Refuse a pack that holds private details, as it may have been edited since its export."""
    for lesson in bundle.lessons:
        whole = " ".join([lesson.lesson_text, lesson.rationale or "", *lesson.scope_tags])
        if found := scrub(whole, [], request.secrets()).removed:
            message = f"Lesson {lesson.lesson_key} still holds: {', '.join(found)}."
            hint = "Take that out of lessons.json."
            raise MuscleError("PACK_NOT_PUBLIC", message, hint, EXIT_REFUSED)


async def submit(
    request: Request, bundle: Bundle, address: str, base: str, *, draft: bool
) -> Submitted:
    """Push a pack and open a pull request. Only texts, keys, tags, scopes and rationales go."""
    if not (gh := process.find_program("gh", request.caller.env)):
        message = "`gh` is not on your PATH, so nothing was pushed."
        raise MuscleError("GH_MISSING", message, "Install GitHub's CLI.")
    async with sources.fetched(request, address, base) as (git, parent):
        folder = bundles.folder_for(bundle.key)
        blobs = await sources.packs_in(git, parent, folder)
        old = await sources.read(git, blobs, folder) if blobs else None
        merged, added = _merged(old, bundle)
        title = f"Add {added} {'lesson' if added == 1 else 'lessons'} for {bundle.key}"
        branch = f"muscle/{merged.pack_id}-{merged.digest[:8]}"
        commit = await _commit(await _as_the_user(request, git), parent, folder, merged, title)
        # The branch is named for its content, so a second try takes the place of the first.
        done = await git.attempt("push", "origin", f"+{commit}:refs/heads/{branch}")
        if done.status:
            message = f"The branch was not pushed: {one_line(request.masked(done.complaint), 300)}"
            hint = "Name a fork that you may push to."
            raise MuscleError("PUSH_FAILED", message, hint, EXIT_INCOMPLETE)
        body = "Scrubbed and exported with `muscle model packs export-candidate`."
        command = [gh, "pr", "create", f"--base={base}", f"--head={branch}", f"--title={title}"]
        command += [f"--body={body}", f"--repo={address}"]
        if draft:
            command.append("--draft")
        try:
            done = await process.run(command, cwd=git.root, env=request.caller.env, timeout=120)
            problem = done.complaint if done.status else None
        except process.ProcessError as error:
            problem = str(error)
    warning = f"The branch is pushed, but gh failed: {one_line(request.masked(problem or ''), 300)}"
    return Submitted(
        repository=shown_path(address),
        branch=branch,
        lessons=added,
        pull_request=None if problem else one_line(done.stdout.decode(errors="replace"), 300),
        warnings=[warning] if problem else [],
        exit_code=EXIT_INCOMPLETE if problem else 0,
    )


def _merged(old: Bundle | None, new: Bundle) -> tuple[Bundle, int]:
    kept = old.lessons if old else []
    known = {text for each in kept for text in (each.lesson_text, each.lesson_key)}
    added = [
        each.model_copy(update={"evidence": {}})
        for each in new.lessons
        if not known & {each.lesson_text, each.lesson_key}
    ]
    if not added or len(kept + added) > bundles.MOST_LESSONS:
        problem = "would be over its limit of lessons" if added else "has all these lessons already"
        message = f"The repository's pack {problem}."
        raise MuscleError("NOTHING_TO_SUBMIT", message, "Nothing was pushed.")
    if old:
        manifest = old.manifest
        manifest.version = re.sub(r"\d+(?=\D*$)", lambda n: str(int(n[0]) + 1), manifest.version)
    else:
        manifest = bundles.new(new.key, new.manifest.pack_id, new.manifest.version, []).manifest
    return Bundle(manifest=manifest, lessons=kept + added), len(added)


async def _as_the_user(request: Request, git: Git) -> Git:
    """Give `git` the user's name and email, which may be set only in this project's config."""
    names = {}
    for part in ("NAME", "EMAIL"):
        if value := await request.git.line("config", f"user.{part.lower()}"):
            names[f"GIT_AUTHOR_{part}"] = names[f"GIT_COMMITTER_{part}"] = value
    return Git(git.root, names | dict(git.env))


async def _commit(git: Git, parent: str, folder: str, bundle: Bundle, message: str) -> str:
    git = git.using(GIT_INDEX_FILE=os.path.join(git.root, "index"))
    await git.run("read-tree", parent)
    for name, text in bundle.files().items():
        blob = (await git.run("hash-object", "-w", "--stdin", stdin=text.encode())).decode().strip()
        await git.run("update-index", "--add", "--cacheinfo", f"100644,{blob},{folder}/{name}")
    tree = (await git.run("write-tree")).decode().strip()
    return (await git.run("commit-tree", tree, "-p", parent, "-m", message)).decode().strip()
