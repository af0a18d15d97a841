"""Review a sample project with the analyzers and a lesson, and picture its triage."""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from bench_kit import Bench
from muscle_client.tui.app import Dashboard
from muscle_client.tui.line import Line
from muscle_client.wire.errors import EXIT_INCOMPLETE
from muscle_client.wire.project import locate

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = {
    "shop/payments.py": """\
from shop import gateway, ledger


def charge(order):
    receipt = gateway.submit(order.card, order.total)
    ledger.record(order.id, receipt)
    return receipt
""",
    "shop/renewals.py": """\
from shop import gateway, ledger


def renew(subscription):
    if subscription.cancelled:
        return None
    order = subscription.next_order()
    receipt = gateway.submit(order.card, order.total)
    ledger.record(order.id, receipt)
    return receipt
""",
    "shop/orders.py": """\
def find(cursor, customer):
    cursor.execute(f"SELECT * FROM orders WHERE customer = '{customer}'")
    return cursor.fetchall()


def add_line(line, lines=[]):
    if line.quantity < 1:
        ValueError("a line needs a quantity")
    lines.append(line)
    return lines


def total(lines):
    return sum(line.price for line in lnies)
""",
    "web/cart.ts": """\
export function clamp(quantity: number): number {
  if (quantity === NaN) return 1;
  return Math.max(1, quantity);
}
""",
}
# These stand in for a model's answers.
LESSON = {
    "mistake": "A payment without `idempotent=True` is charged twice on a retry.",
    "language": "python",
    "trigger": {"pattern": "gateway.submit($CARD, $AMOUNT)"},
    "question": "Can a retry of this call charge the card again?",
}
REASON = "A renewal that is retried submits its total again."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "docs/triage.svg")
    output = parser.parse_args().output
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), rounds=0, name="shop")
        try:
            prepare(bench)
            os.environ.clear()
            os.environ.update(bench.env)
            picture = asyncio.run(take(bench.root))
        finally:
            bench.muscle("daemon", "stop", "--force")
    # The picture must fetch nothing, so the reader's own monospaced font is used.
    output.write_text(re.sub(r"(?s)@font-face \{.*?\}|<!--.*?-->", "", picture), encoding="utf-8")


def prepare(bench: Bench) -> None:
    def commit(subject: str) -> None:
        bench.run("git", "add", "-A")
        bench.run("git", "-c", "user.name=Sample", "-c", "user.email=", "commit", "-qm", subject)

    for name, code in SAMPLE.items():
        (bench.root / name).parent.mkdir(exist_ok=True)
        (bench.root / name).write_text(code)
    commit("Take payments")
    mended = SAMPLE["shop/payments.py"].replace("order.total)", "order.total, idempotent=True)")
    (bench.root / "shop/payments.py").write_text(mended)
    commit("Fix the double charge on a retry")
    waiting = subprocess.run(
        [Path(sys.executable).with_name("muscle"), "learn", "--provider", "agent"],
        cwd=bench.root,
        env=bench.env,
        capture_output=True,
    )
    assert waiting.returncode == EXIT_INCOMPLETE, waiting.stderr
    while task := bench.muscle("tasks", "next")["task"]:
        verdicts = [{"place": p["id"], "verdict": "yes", "reason": REASON} for p in task["places"]]
        answer = {"verdicts": verdicts} if verdicts else {"lessons": [LESSON]}
        bench.muscle("tasks", "answer", task["id"], "--answer", json.dumps(answer))
    bench.muscle("review")


async def take(root: Path) -> str:
    app = Dashboard(line := Line(locate(str(root))))
    async with app.run_test(size=(110, 28)) as pilot:

        async def shows(text: str) -> bool:
            await pilot.pause(0.5)
            return text in app.export_screenshot().replace("&#160;", " ")

        for _ in range(60):
            if await shows("Learned from"):
                line.close()
                return app.export_screenshot(title="muscle tui")
            await pilot.press("down")
    raise SystemExit("The lesson's finding was never shown.")


if __name__ == "__main__":
    main()
