"""Render the project's memory: findings over time, rules, notes and backups."""

from collections.abc import Sequence
from typing import Any

from muscle_client.render import review
from muscle_client.render.project import record, shown
from muscle_client.render.terminal import count, listing, one_line, paragraph, styled, table

Result = dict[str, Any]


def findings(result: Result) -> list[str]:
    absent, rows = set(result.get("absent_files", [])), []
    for f in result["findings"]:
        place = review.place_of(f) + ("*" if f["file"] in absent else "")
        rows.append([f["id"], f["severity"].lower(), f["state"], place, f["title"]])
    lines = _list("ID SEVERITY STATE PLACE TITLE", rows, "No such findings.", result)
    if absent:
        lines.append("* Not in this checkout: on another branch, or deleted since the last review.")
    return lines + ([f"{count(result['total'], 'finding')} in all."] if result.get("total") else [])


def finding(result: Result) -> list[str]:
    facts = [("State", result["state"]), ("Rule", result["rule_id"])]
    facts += [(key.title(), result[key]) for key in ("reason", "lesson") if result.get(key)]
    return [*review.finding(result), "", *record(facts), "", *_timeline(result["history"])]


def added(result: Result) -> list[str]:
    left_out = {"dropped": result["dropped_findings"], "dismissed earlier": result["dismissed"]}
    rest = "".join(f", {number} {why}" for why, number in left_out.items() if number)
    lines = findings(result) if result["findings"] else []
    return [*lines, f"{count(len(result['findings']), 'finding')} recorded{rest}."]


def decided(result: Result) -> list[str]:
    verb = "Wrote" if result["state"] == "dismissed" else "Removed"
    return [
        f"Finding {result['id']} is {result['state']}: {result['title']}",
        *review.updated(result.get("files", []), verb),
    ]


def rules(result: Result) -> list[str]:
    rows = [[r["id"], _status(r), str(r["score"]), r["scope"], r["text"]] for r in result["rules"]]
    empty = "No such rules. Reviews add them, as does `muscle rules add`."
    return _list("ID STATUS SCORE SCOPE RULE", rows, empty, result)


def rule(result: Result) -> list[str]:
    lines = _rule(result, result["uses"])
    return [*lines, "", *findings(result)] if result["findings"] else lines


def rule_changed(result: Result) -> list[str]:
    state = _status(result)
    removed = result.get("removed", [])
    written = review.updated([name for name in result["files"] if name not in removed])
    return [
        f"Rule {result['id']} is {state}: {result['text']}",
        *_old_matches(result),
        *written,
        *review.updated(removed, "Removed"),
    ]


def _old_matches(rule: Result) -> list[str]:
    if not (rule["gates"] and rule["status"] == "active" and rule["check"]["violating"]):
        return []
    places = count(rule["check"]["violating"], "place")
    return [f"Its trigger matched {places} in the tree. Reviews report those, hooks only new ones."]


def rule_judged(result: Result) -> list[str]:
    yes, no = result["check"]["yes"], result["check"]["no"]
    return [
        f"Recorded, for the next review. Of the matches of {result['id']} that were judged, "
        f"{yes} of {yes + no} made the mistake.",
        *review.updated(result["files"]),
    ]


def consolidated(result: Result) -> list[str]:
    lines = [f"{rule['id']}  {rule['text']}" for rule in result["rules"]]
    outcome = f"Reworded {count(len(lines), 'rule')} and merged {result['merged']} into them"
    lines.append(f"{outcome}; rejected {count(result['rejected'], 'proposal')}.")
    return lines + review.updated(result["files"])


def learned(result: Result) -> list[str]:
    if result.get("estimate"):
        return review.estimate_of("learning", result["estimate"], "Nothing was learned.")
    found, lines = [hit for hit in result["siblings"] if hit["state"] != "lead"], []
    unmatched = []
    for rule in result["rules"]:
        hits = [hit for hit in found if hit["rule"] == rule["kind"]]
        if hits:
            lines.append(f"{styled(rule['text'], 'bold')} ({rule['id']})")
        elif result["added"] and (not rule["check"] or rule["check"]["edit"] == "lesson"):
            unmatched += paragraph(f"{rule['text']} ({rule['id']})", "  ")
        for hit in hits:
            lines.append(f"  {one_line(review.place_of(hit))}  {styled(hit['id'], 'dim')}")
            lines += paragraph(hit["description"], "    ")
    if unmatched and lines:
        lines.append("")
    if unmatched:
        lines += ["Lessons whose mistake was found nowhere else:", *unmatched]
    if leads := [hit for hit in result["siblings"] if hit["state"] == "lead"]:
        lines.append(f"{count(len(leads), 'unjudged lead')}, which --json lists.")
    outcome = (
        f"{count(result['added'], 'new rule')}, and {count(len(found), 'sibling')} in the tree."
    )
    if result.get("requests"):
        remarks, requests = (
            count(result["comments"], "comment"),
            count(result["requests"], "request"),
        )
        outcome = f"Of {remarks} in {requests}, {result['fixes']:,} led to a change: {outcome}"
    elif result["commits"]:
        read = f"Of {count(result['commits'], 'commit')}, {result['fixes']:,} fixed something"
        outcome = f"{read}: {outcome}"
    lines += [*review.updated(result["files"]), outcome]
    if found:
        lines.append("A sibling makes the same mistake. `muscle findings fix ID` tries a fix.")
    edits = [rule["check"]["edit"] for rule in result["rules"] if rule["check"]]
    if result["model"] and result["added"] and (rest := len(edits) - edits.count("lesson")):
        lines.append(f"Mined patterns and near copies account for {count(rest, 'rule')}.")
    if result["left"]:
        lines.append(f"Still to be learned from: {result['left']:,}. Run it again to go on.")
    if not result["model"]:
        lines.append(
            "No model is set up, so patterns were mined but no lesson was written or judged. Your "
            "subscription will do: add --provider claude or codex, or use the plugin's learn skill."
        )
    return lines


def exported(result: Result) -> list[str]:
    if not result["files"]:
        return ["There are no checks to export. `muscle learn` makes them."]
    advice = f"Commit {count(len(result['files']), 'file')} to share them."
    if result["leads"]:
        advice += f" {result['leads']} give only leads until confirmed and exported again."
    return [*result["files"], advice]


def why(result: Result) -> list[str]:
    lines = []
    if result["kind"] == "finding":
        for item in result["findings"]:
            lines += [*review.finding(item), f"  This finding is {item['state']}.", ""]
    lines += _rule(result["rule"], result["uses"], borrowed=result["kind"] == "lesson")
    return [*lines, result["standing"], "", *_matches(result), *_timeline(result["events"])]


def _matches(story: Result) -> list[str]:
    """List a lesson's matches: those that made the mistake, the undecided, and the cleared."""
    if story["kind"] == "finding" or not story["rule"]["check"]:
        return []
    order, colours = ["yes", "unjudged", "unsure", "no"], {"yes": "red", "no": "green"}
    found = [(v["verdict"], v["file"], v["line"], v["reason"]) for v in story.get("verdicts", [])]
    judged = {(file, line) for _, file, line, _ in found}
    found += [
        ("unjudged", lead["file"], lead["line"], lead["quote"])
        for lead in story["findings"]
        if lead["state"] == "lead" and (lead["file"], lead["line"]) not in judged
    ]
    lines = []
    for verdict, file, line, reason in sorted(found, key=lambda each: order.index(each[0])):
        place = one_line(f"{file}:{line}" if line else file)
        lines.append(f"  {styled(verdict.ljust(8), colours.get(verdict, 'cyan'))}  {place}")
        lines += paragraph(reason, "    ") if reason else []
    return [styled("Does the match make the mistake?", "bold"), *lines, ""] if lines else []


def notes(result: Result) -> list[str]:
    rows = [[str(note["id"]), note["category"], note["title"]] for note in result["notes"]]
    return _list("ID CATEGORY TITLE", rows, "No such notes. `muscle notes add` writes one.", result)


def note(result: Result) -> list[str]:
    about = ", ".join(filter(None, [result["category"], result["scope"], result["updated_at"]]))
    heading = f"{styled(result['title'], 'bold')} (note {result['id']}: {one_line(about)})"
    return [heading, *(paragraph(result["content"], "  ") if result["content"] else [])]


def note_saved(result: Result) -> list[str]:
    shared = [result["shared"]] if result.get("shared") else []
    return [f"Saved note {result['id']}: {result['title']}", *review.updated(shared)]


def note_deleted(result: Result) -> list[str]:
    return [f"Deleted note {result['id']}: {result['title']}"]


def deduped(result: Result) -> list[str]:
    verb = "Merged" if result["applied"] else "Would merge"
    lines = [
        f"{verb} {shown(m['merged'])} into note {m['kept']}: {m['title']}" for m in result["merges"]
    ]
    return lines or ["No notes are alike."]


def search(result: Result) -> list[str]:
    lines = []
    for key, show in (("rules", rules), ("notes", notes), ("findings", findings)):
        if result[key]:
            lines += ["", *show(result)]
    return lines[1:] or ["Nothing matches."]


def history(result: Result) -> list[str]:
    rows = [
        [run["at"], run["id"], run["status"], run["target"], review.tally(run["summary"])]
        for run in result["reviews"]
    ]
    uses = record([("Lessons in prompts", shown(result["lesson_uses"]))])
    reviews = _list("WHEN REVIEW STATUS TARGET FOUND", rows, "No reviews yet.", {})
    return [*reviews, "", *events(result), "", *uses]


def events(result: Result) -> list[str]:
    names = ("at", "action", "entity_id", "actor", "summary")
    rows = [[event[name] for name in names] for event in result["events"]]
    return _list("WHEN ACTION ID BY WHAT", rows, "No such events.", {})


def specialists(result: Result) -> list[str]:
    [(kind, found)] = result.items()
    rows = [[item["name"], item["rule_id"], item["description"]] for item in found]
    empty = f"No {kind} yet. They come from mistakes that recur."
    return _list("NAME RULE DESCRIPTION", rows, empty, {})


def specialist(result: Result) -> list[str]:
    facts = [(name.title(), shown(result[name])) for name in ("name", "status", "files")]
    return [*record(facts), "", result["body"].rstrip()]


def host_docs(result: Result) -> list[str]:
    names = [change["file"] for change in result["changes"]]
    if result["applied"]:
        lines = review.updated(names)
    else:
        lines = [change["diff"] for change in result["changes"]]
        if names:
            lines.append(f"Would update {', '.join(names)}.")
    return lines + [one_line(refusal) for refusal in result["refusals"]] or ["All are up to date."]


def backups(result: Result) -> list[str]:
    rows = [[b["id"], b["created_at"], f"{b['bytes'] // 1024:,} KiB"] for b in result["backups"]]
    return _list("ID CREATED SIZE", rows, "No backups. `muscle backups create` makes one.", {})


def restored(result: Result) -> list[str]:
    verb = "Restored" if result["applied"] else "Could restore"
    kept = f" What it replaced is now {result['replaced']}." if result["replaced"] else ""
    return [f"{verb} {result['id']} ({shown(result['rows'])}).{kept}"]


def _list(header: str, rows: Sequence[Sequence[str]], empty: str, result: Result) -> list[str]:
    more = ["There are more; raise --limit."] if result.get("more") else []
    return listing(header.split(), rows) + more if rows else [empty]


def _status(rule: Result) -> str:
    if rule.get("shared") and rule["status"] == "active":
        return "shared"
    return "published" if rule["published"] else str(rule["status"])


def _rule(rule: Result, uses: dict[str, int], *, borrowed: bool = False) -> list[str]:
    evidence, citation, trigger = rule["evidence"], rule["citation"], rule["check"]
    states = ("open", "fixed", "regressions", "dismissed")
    counted = {state: evidence[state] for state in states if evidence[state]}
    flags = [flag for flag in ("confirmed", "published") if rule[flag]]
    question, contract, verdicts = trigger and trigger["question"], rule["contract"], None
    if trigger:
        judged = trigger["yes"] + trigger["no"]
        verdicts = judged and f"{trigger['yes']} of {judged} made the mistake"
        trigger = f"{trigger['pattern']}  (gives {'findings' if rule['gates'] else 'leads'})"
    facts: dict[str, Any] = {
        "Advice": rule["advice"],
        "Status": ", ".join([rule["status"], *flags]),
        "Scope": rule["scope"],
        "From lesson": rule.get("borrowed"),
        "Origin": f"{rule['origin']} {rule['kind'] or ''}".strip(),
        "Check": trigger,
        "Question": question,
        "Matches judged": verdicts,
        "Contract of": contract and f"{contract['function']} in {contract['file']}",
        "Cites": citation and f"{citation['file']}:{citation['line']}  {citation['quote']}",
        "Score": f"{rule['score']}: {', '.join(rule['reasons'])}",
        "Findings": counted and shown(counted),
        "In prompts": uses and shown(uses),
        "Clean for": rule["clean_reviews"] and count(rule["clean_reviews"], "review"),
    }
    if borrowed:
        del facts["Status"], facts["Score"], facts["From lesson"]
    rows = [(label, value) for label, value in facts.items() if value]
    return [f"{styled(rule['text'], 'bold')} ({rule['id']})", *record(rows)]


def _timeline(events: list[Result]) -> list[str]:
    rows = []
    for event in events:
        details, action, summary = event["details"], event["action"], event["summary"]
        if action == "finding_found":
            summary += f" ({details['file']}:{details['line']})"
        when = styled(event["at"], "dim")
        rows.append([when, action.replace("_", " "), event["entity_id"], summary])
        for sign, side, colour in (("-", "before", "red"), ("+", "after", "green")):
            code = details.get("change", {}).get(side) or ""
            for line in filter(None, code.split("\n")):
                rows.append(["", "", "", styled(f"{sign} {line.strip()}", colour)])
    return table(rows)
