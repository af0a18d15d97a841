"""Render token spend, savings, the cache and tuning advice."""

from collections.abc import Callable
from typing import Any

from muscle_client.render.project import record, shown
from muscle_client.render.terminal import count, footnote, listing, one_line, paragraph, styled

_DAYS_SHOWN = 14


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    sign = "-" if amount < 0 else ""
    return f"{sign}${abs(amount):,.{4 if 0 < abs(amount) < 1 else 2}f}"


def cost_of(spend: dict[str, Any]) -> str:
    partly = spend["cost_usd"] is None and spend["known_cost_usd"]
    return f"{dollars(spend['known_cost_usd'])} + unknown" if partly else dollars(spend["cost_usd"])


def _headline(spend: dict[str, Any], since: str | None) -> list[str]:
    when = f"since {since[:10]}" if since else "so far"
    if not spend["requests"]:
        return [styled(f"No model was asked {when}.", "bold")]
    tokens, requests = count(spend["total_tokens"], "token"), count(spend["requests"], "request")
    lines = [styled(f"{tokens} in {requests} {when}. Estimated cost: {cost_of(spend)}.", "bold")]
    if spend["unpriced_tokens"]:
        lines.append(f"{count(spend['unpriced_tokens'], 'token')} have no price: see model.prices.")
    if spend["uncounted"]:
        lines.append(f"{count(spend['uncounted'], 'answer')} came with no count.")
    return lines


def _spend_table(title: str, shares: list[dict[str, Any]]) -> list[str]:
    numbers = ("requests", "input_tokens", "cached_tokens", "output_tokens")
    rows = [
        [share["name"], *(f"{share[name]:,}" for name in numbers), cost_of(share)]
        for share in shares
    ]
    header = [title, "REQUESTS", "IN", "OF IT CACHED", "OUT", "COST"]
    return ["", *listing(header, rows)] if rows else []


def _stats(result: dict[str, Any]) -> list[str]:
    lines = _headline(result["total"], result["since"])
    lines += _spend_table("STAGE", result["by_stage"])
    lines += _spend_table("MODEL", result["by_model"])
    lines += _spend_table("DAY", result["by_day"][-_DAYS_SHOWN:])
    if (earlier := len(result["by_day"]) - _DAYS_SHOWN) > 0:
        lines.append(f"--json has {count(earlier, 'earlier day')}.")
    return [*lines, "", *footnote(result["method"])]


def _savings(result: dict[str, Any]) -> list[str]:
    def cut(part: dict[str, int], noun: str) -> str:
        sizes = f", {part['bytes_before']:,} bytes to {part['bytes_after']:,}"
        return count(part["count"], noun) + (sizes if part["count"] else "")

    ledger, learned = result["token_savings_ledger"], result["learned_checks"]
    answers = count(ledger["reused_answers"], "answer")
    cached = count(ledger["provider_cached_tokens"], "input token")
    if ledger["provider_saved_usd"]:
        cached += f", about {dollars(ledger['provider_saved_usd'])} saved"
    found = f"{count(learned['findings'], 'finding')} ({learned['fixed']:,} since fixed)"
    rows = {
        "Our cache": f"{answers} reused, which once took {count(ledger['reused_tokens'], 'token')}",
        "Provider's cache": cached,
        "Learned checks": f"{found} and {count(learned['leads'], 'lead')}, for no tokens",
        "Filters": cut(result["command_evidence"], "output"),
        "Packs": cut(result["packs"], "pack"),
        "Saved (estimate)": count(result["totals"]["tokens_saved_estimate"], "token"),
    }
    spent = [
        *_headline(result["total"], result["since"]),
        *_spend_table("STAGE", result["by_stage"]),
    ]
    return [*spent, "", *record(list(rows.items())), "", *footnote(result["method"])]


def _delegation(result: dict[str, Any]) -> list[str]:
    def share(rate: float | None) -> str:
        return "nothing to go by" if rate is None else f"{rate:.0%}"

    names = ("routed", "succeeded", "failed", "escalated", "unreported")
    tiers = [[tier["tier"], *(f"{tier[name]:,}" for name in names)] for tier in result["tiers"]]
    host = one_line(result["host_model"])
    rows = [
        (f"On {host} (estimate)", dollars(result["host_cost_usd_estimate"])),
        ("Saved (estimate)", dollars(result["saved_usd_estimate"])),
        ("Answers reused", share(result["cache_rate"])),
        ("Delegated tasks escalated", share(result["escalation_rate"])),
        ("Fixes and runs given up", f"{result['escalations_raised']:,}"),
    ]
    lines = _headline(result["delegated"], result["since"]) + _spend_table(
        "STAGE", result["by_stage"]
    )
    lines += ["", *listing(["TIER", *map(str.upper, names)], tiers)]
    return [*lines, "", *record(rows), "", *footnote(result["method"])]


def _cache(result: dict[str, Any]) -> list[str]:
    rows = [
        [k["kind"], f"{k['entries']:,}", f"{k['bytes']:,}", k["oldest"][:10]]
        for k in result["kinds"]
    ]
    reused = f"{count(result['reused_answers'], 'answer')} reused so far"
    lines = listing(["KIND", "ENTRIES", "BYTES", "OLDEST"], rows, "The cache is empty.")
    return [*lines, f"{reused}, which once took {count(result['reused_tokens'], 'token')}."]


def _cleared(result: dict[str, Any]) -> list[str]:
    return [f"Removed {result['removed']:,} from the cache, and kept {result['kept']:,}."]


def _proposals(found: list[dict[str, Any]]) -> list[str]:
    lines = []
    for each in found:
        mark = styled("safe", "green") if each["safe"] else styled("your call", "yellow")
        lines += [f"{styled(each['id'], 'dim')}  {styled(each['summary'], 'bold')}  {mark}"]
        lines += paragraph(each["evidence"], "  ")
    return lines


def _recommendations(result: dict[str, Any]) -> list[str]:
    if not result["recommendations"]:
        return ["The record so far speaks for no change."]
    hint = "`muscle optimize apply` takes the safe ones, and `muscle optimize apply ID` any."
    return [*_proposals(result["recommendations"]), "", hint]


def _status(result: dict[str, Any]) -> list[str]:
    spent = f"{result['tokens_spent']:,}, of which {result['tokens_wasted']:,} in vain"
    opinions = f"{result['second_opinions']:,}, of which {result['refuted']:,} refuted"
    rows = [
        ("Tokens spent", spent),
        ("Saved by reuse (estimate)", f"{result['tokens_saved_estimate']:,}"),
        ("Second opinions", opinions),
    ]
    for each in result["passes"]:
        findings, bundles = count(each["findings"], "finding"), count(each["bundles"], "bundle")
        rows.append((f"Pass {each['number']}", f"{each['new']:,} new of {findings} in {bundles}"))
    rows.append(("Tunings in force", f"{result['applied']:,}"))
    return [*record(rows), "", *_recommendations(result)]


def _history(result: dict[str, Any]) -> list[str]:
    rows = []
    for tuning in result["tunings"]:
        values = shown(tuning["before"]), shown(tuning["after"])
        state = "undone" if tuning["undone_at"] else "in force"
        rows.append([tuning["id"], tuning["created_at"][:10], tuning["key"], *values, state])
    header = ["ID", "APPLIED", "SETTING", "BEFORE", "AFTER", "STATE"]
    return listing(header, rows, "Nothing was tuned.")


def _applied(result: dict[str, Any]) -> list[str]:
    done = [
        f"{t['summary']}: {t['key']} = {shown(t['after'])}. Undo: muscle optimize undo {t['id']}"
        for t in result["tunings"]
    ]
    left = ["", "Not applied:", *_proposals(result["left"])] if result["left"] else []
    return (done or ["Nothing was applied."]) + left


def _undone(result: dict[str, Any]) -> list[str]:
    return [f"Undone: {tuning['summary']}." for tuning in result["tunings"]]


RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {
    "cache.clear": _cleared,
    "cache.stats": _cache,
    "cost.clear": _cleared,
    "cost.delegation-report": _delegation,
    "cost.stats": _stats,
    "optimize.apply": _applied,
    "optimize.history": _history,
    "optimize.recommendations": _recommendations,
    "optimize.status": _status,
    "optimize.undo": _undone,
    "savings": _savings,
}
