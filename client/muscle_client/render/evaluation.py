"""Render the results of `muscle long-eval`: benchmarks, release gates and mutation tests."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from muscle_client.render import fixes
from muscle_client.render.terminal import (
    count,
    footnote,
    listing,
    one_line,
    paragraph,
    styled,
    table,
)

_COLOURS = {"passed": "green", "failed": "red", "undecided": "yellow"}
_UNCOUNTED = {
    "does_not_compile": "did not compile",
    "timed_out": "timed out",
    "no_verdict": "got no verdict",
}
_MOST_NOT_RUN = 10


def benchmark(result: dict[str, Any]) -> list[str]:
    suite, model, scores = result["suite"], result["model"], result["scores"]
    size = f"{count(suite['cases'], 'case')}, {count(len(suite['languages']), 'language')}"
    used = f"{one_line(model['name'])} ({model['endpoint_kind']} endpoint)" if model else "no model"
    lines = [f"{styled('Suite ' + suite['name'], 'bold')}  {size}, {used}"]
    lines += footnote(suite["about"])
    if suite["cases"]:
        lines += ["", *listing(["", *(score["strategy"] for score in scores)], _score_rows(scores))]
    for each in result["comparisons"]:
        word = styled("PASS", "bold green") if each["passed"] else styled("FAIL", "bold red")
        lines += ["", f"{word}  {each['candidate']} against {each['baseline']}"]
        lines += [row for reason in each["reasons"] for row in paragraph(reason, "      ")]
    if not_run := result["not_run"]:
        lines += ["", styled("Not run", "bold")]
        rows = ([gap["case"], styled(gap["reason"], "dim")] for gap in not_run[:_MOST_NOT_RUN])
        lines += [f"  {row}" for row in table(rows)]
        if (more := len(not_run) - _MOST_NOT_RUN) > 0:
            lines.append(styled(f"  and {more:,} more, which the report names", "dim"))
    verdict = styled(f"Gate {result['gate']}", f"bold {_COLOURS[result['gate']]}")
    if not_run:
        verdict += f": {count(len(not_run), 'case')} did not run."
    elif result["gate"] == "failed" and not result["enforced"]:
        verdict += ". With --enforce-gates, this exits 1."
    else:
        verdict += "."
    return [*lines, "", verdict, *_saved(result, "Report" if not_run else "Evidence")]


def _score_rows(scores: list[dict[str, Any]]) -> list[list[str]]:
    def row(name: str, cell: Callable[[dict[str, Any]], str]) -> list[str]:
        return [name, *map(cell, scores)]

    def share(part: dict[str, Any]) -> str:
        return f"{part['found']}/{part['bugs']}"

    rows = [row("Bugs found", lambda s: f"{share(s)} ({s['recall'] or 0:.0%})")]
    for kind in scores[0]["by_kind"]:
        cells = [f"  {kind}", *(share(s["by_kind"][kind]) for s in scores)]
        rows.append([styled(cell, "dim") for cell in cells])
    rows.append(row("False positives", lambda s: f"{s['false_positives']:,}"))
    if any(s["true_leads"] or s["false_leads"] for s in scores):
        rows.append(row("Leads, true + false", lambda s: f"{s['true_leads']} + {s['false_leads']}"))
    tokens = row("Tokens", lambda s: "not counted" if s["tokens"] is None else f"{s['tokens']:,}")
    return [*rows, tokens, row("Time", lambda s: f"{s['seconds']:.1f} s")]


def mutation(result: dict[str, Any]) -> list[str]:
    if result["reason"]:
        opening = "Nothing to mutate" if result["status"] == "empty" else "No result"
        output = [run["output"] for run in result["checks"] if run["kind"] == "test"]
        lines = [styled(f"  {row}", "dim") for text in output for row in text.splitlines()[-15:]]
        if lines:
            lines.append("")
        lines.append(styled(f"{opening}: {result['reason']}.", "bold yellow"))
        if result["hint"]:
            lines += paragraph(result["hint"], "")
        return lines + _saved(result, "Report")
    mutants, lines = result["mutants"], []
    for each in (mutant for mutant in mutants if mutant["fate"] == "missed"):
        why = "the tests run this, and still pass" if each["reached"] else "no test runs this"
        place = styled(one_line(f"{each['file']}:{each['line']}"), "cyan")
        lines += [
            f"{styled('MISSED', 'bold red')} {place}  {styled(why, 'dim')}",
            styled(f"  - {each['before']}", "red"),
            styled(f"  + {each['after']}", "green"),
            "",
        ]
    judged, fates = result["caught"] + result["missed"], Counter(m["fate"] for m in mutants)
    verdict = f"The tests caught {result['caught']} of {count(judged, 'fault')}."
    colour = "green" if judged and not result["missed"] else "yellow"
    lines.append(styled(verdict if judged else "No fault got a verdict.", f"bold {colour}"))
    if others := [f"{fates[fate]} {words}" for fate, words in _UNCOUNTED.items() if fates[fate]]:
        lines[-1] += f" Not counted: {', '.join(others)}."
    sample = (
        f"Tried {len(mutants):,} of {result['possible']:,} possible in "
        f"{count(result['files'], 'file')}, in {result['duration_seconds']:.0f} s."
    )
    return [*lines, styled(sample, "dim"), *_saved(result, "Report")]


def deep_review(result: dict[str, Any]) -> list[str]:
    return fixes.reviewed(result) + _saved(result, "Report")


def reports(result: dict[str, Any]) -> list[str]:
    rows = []
    for each in result["reports"]:
        when = each["created_at"][:16].replace("T", " ")
        rows.append([each["id"], when, each["kind"], each["subject"], each["outcome"][:90]])
    if not rows:
        return ["No reports yet. In an initialised project, `muscle long-eval run` writes one."]
    more = f"{len(rows)} of {result['total']:,}. " if result["total"] > len(rows) else ""
    advice = styled(f"{more}`muscle long-eval show ID` prints one.", "dim")
    return [*listing(["ID", "TIME (UTC)", "KIND", "SUBJECT", "OUTCOME"], rows), advice]


def shown(entry: dict[str, Any]) -> list[str]:
    renderer = {"review": deep_review, "benchmark": benchmark, "mutation": mutation}[entry["kind"]]
    return [styled(f"Saved {entry['created_at']}", "dim"), *renderer(entry["result"])]


def cleaned_up(result: dict[str, Any]) -> list[str]:
    return [f"Deleted {count(len(result['removed']), 'report')}, and kept {result['kept']:,}."]


def _saved(result: dict[str, Any], name: str) -> list[str]:
    if not (saved := result["report"]):
        return []
    lines = [f"{name}: {one_line(saved['markdown_file'])} (and .json)"]
    temporary = "That folder is temporary. After `muscle init`, reports stay in .muscle/reports/."
    return lines if saved["listed"] else [*lines, styled(temporary, "dim")]


RENDERERS: dict[str, Callable[[dict[str, Any]], list[str]]] = {
    "long-eval.benchmark": benchmark,
    "long-eval.cleanup": cleaned_up,
    "long-eval.mutate": mutation,
    "long-eval.reports": reports,
    "long-eval.run": deep_review,
    "long-eval.show": shown,
}
