"""Choose the renderer for an operation's result, falling back to plain records and tables."""

from collections.abc import Callable
from typing import Any

from muscle_client.render import (
    checks,
    cost,
    delegation,
    discovery,
    evaluation,
    filters,
    fixes,
    generation,
    jobs,
    lanes,
    lifeline,
    memory,
    models,
    project,
    pulls,
    sharing,
    skills,
    tasks,
)
from muscle_client.render.terminal import escaped, listing

Renderer = Callable[[dict[str, Any]], list[str]]


def render(name: str, result: dict[str, Any]) -> str:
    if tasks.is_waiting(result):
        renderer: Renderer = tasks.waiting
    elif result.keys() == {"job_id"}:
        renderer = jobs.submitted
    else:
        renderer = _RENDERERS.get(name, _generic)
    return "\n".join(renderer(escaped(result)))


def _generic(result: dict[str, Any]) -> list[str]:
    fields, tables = [], []
    for key, value in result.items():
        if value and isinstance(value, list) and isinstance(value[0], dict):
            rows = [[project.shown(row.get(name)) for name in value[0]] for row in value]
            tables += ["", *listing([name.upper() for name in value[0]], rows)]
        elif key not in ("warnings", "exit_code"):
            fields.append((key.replace("_", " ").capitalize(), project.shown(value)))
    return project.record(fields) + tables if fields else tables[1:]


def _job_result(result: dict[str, Any]) -> list[str]:
    """Render the result of any kind of job, recognising the kind by the result's keys."""
    if "compiler_errors" in result:
        return checks.check(result)
    if "summary_comment" in result:
        return pulls.reviewed(result)
    if "verification" in result:
        return fixes.verified(result)
    if "causes" in result:
        return lifeline.investigation(result)
    if "final_strategy" in result:
        return generation.run(result)
    if "recommended" in result:
        return delegation.route(result)
    if "receipt" in result:
        return lanes.closed(result)
    if "comparisons" in result:
        return evaluation.benchmark(result)
    if "mutants" in result:
        return evaluation.mutation(result)
    if {"issues", "report"} <= result.keys():
        return evaluation.deep_review(result)
    if "not_fixed" in result and "issues" not in result:
        return fixes.attempted(result)
    if "siblings" in result:
        return memory.learned(result)
    if {"published", "text", "files"} <= result.keys():
        return memory.rule_changed(result)
    return fixes.reviewed(result) if "issues" in result else _generic(result)


def _diagnosis(result: dict[str, Any]) -> list[str]:
    job = result.pop("job")
    return jobs.headline(job) + (["", *_job_result(result)] if len(result) > 1 else [])


_RENDERERS: dict[str, Renderer] = {
    **filters.RENDERERS,
    **discovery.RENDERERS,
    **sharing.RENDERERS,
    **evaluation.RENDERERS,
    **cost.RENDERERS,
    **models.RENDERERS,
    **skills.RENDERERS,
    **tasks.RENDERERS,
    "abort": jobs.abort,
    "agents.list": memory.specialists,
    "agents.show": memory.specialist,
    "audit.list": memory.events,
    "backups.list": memory.backups,
    "backups.restore": memory.restored,
    "check": checks.check,
    "daemon.logs": project.logs,
    "daemon.restart": project.daemon,
    "daemon.start": project.daemon,
    "daemon.status": project.daemon,
    "daemon.stop": project.stopped,
    "diagnosis": _diagnosis,
    "directives.done": lanes.directive,
    "directives.list": lanes.directives,
    "directives.send": lanes.directive,
    "disable": project.switch,
    "doctor": project.doctor,
    "enable": project.switch,
    "escalation.list": generation.escalations,
    "escalation.resolve": generation.resolved,
    "findings.add": memory.added,
    "findings.confirm": memory.decided,
    "findings.fix": fixes.attempted,
    "findings.dismiss": memory.decided,
    "findings.list": memory.findings,
    "findings.reopen": memory.decided,
    "findings.show": memory.finding,
    "fixes.apply": fixes.changed,
    "fixes.list": fixes.listed,
    "fixes.show": fixes.shown,
    "fixes.undo": fixes.changed,
    "foresight": delegation.foresight,
    "history": generation.history,
    "improve.prompt": generation.guidance,
    "improve.report": generation.statistics,
    "init": project.init,
    "kb.knowledge-add": generation.added,
    "kb.list": generation.remedies,
    "jobs.cancel": jobs.abort,
    "jobs.list": jobs.probe,
    "jobs.show": _diagnosis,
    "lane.claim": lanes.brief,
    "lane.close": lanes.closed,
    "lane.continue": lanes.changed,
    "lane.create": lanes.changed,
    "lane.export": lanes.exported,
    "lane.history": lanes.history,
    "lane.import": lanes.changed,
    "lane.list": lanes.listed,
    "lane.release": lanes.changed,
    "lane.reopen": lanes.changed,
    "lane.requests": lanes.requests,
    "lane.scope": lanes.changed,
    "lane.share": lanes.shared,
    "lane.resume": lanes.brief,
    "lane.save": lanes.saved,
    "lane.show": lanes.shown,
    "learn": memory.learned,
    "lifeline": lifeline.investigation,
    "memory.history": memory.history,
    "memory.search": memory.search,
    "notes.add": memory.note_saved,
    "notes.dedupe": memory.deduped,
    "notes.delete": memory.note_deleted,
    "notes.list": memory.notes,
    "notes.show": memory.note,
    "notes.update": memory.note_saved,
    "optimize-host-docs": memory.host_docs,
    "pack": delegation.packed,
    "pack.gc": delegation.pruned,
    "pack.list": delegation.packs,
    "pack.show": delegation.document,
    "pr.review": pulls.reviewed,
    "plugin.install": project.plugin_installed,
    "probe": jobs.probe,
    "resume": _job_result,
    "review": fixes.reviewed,
    "route": delegation.route,
    "route.list": delegation.routes,
    "route.record": delegation.recorded,
    "rules.add": memory.rule_changed,
    "rules.archive": memory.rule_changed,
    "rules.confirm": memory.rule_changed,
    "rules.consolidate": memory.consolidated,
    "rules.export": memory.exported,
    "rules.judge": memory.rule_judged,
    "rules.list": memory.rules,
    "rules.show": memory.rule,
    "run": generation.run,
    "settings.api-key": project.api_key,
    "settings.reset": project.reset,
    "settings.platform": project.setting,
    "settings.review": project.setting,
    "settings.set": project.setting,
    "settings.show": project.settings,
    "skills.show": memory.specialist,
    "status": project.status,
    "trust": project.trust,
    "uninstall": project.uninstall,
    "untrust": project.untrust,
    "verify": fixes.verified,
    "watch.news": jobs.news,
    "why": memory.why,
}
