"""The dashboard's top line, with counts of findings, running jobs and whether the daemon is up."""

from dataclasses import dataclass, field

from rich.text import Text

from muscle_client.render.terminal import count, one_line
from muscle_client.tui.line import Line
from muscle_client.tui.view import Item
from muscle_client.tui.views import progress


@dataclass
class Standing:
    name: str
    live: bool = True
    status: Item = field(default_factory=dict)
    running: list[Item] = field(default_factory=list)

    async def load(self, line: Line) -> None:
        self.status = await line.call("status")
        jobs = (await line.call("probe", limit=1))["jobs"]
        self.running = [job for job in jobs if job["state"] == "running"]

    def drawn(self, width: int) -> Text:
        state = Text(" ● live ", "green") if self.live else Text(" ○ daemon stopped ", "yellow")
        parts = [Text.assemble((" muscle ", "bold cyan"), (one_line(self.name), "bold"))]
        if self.running and self.live:
            job, others = self.running[0], len(self.running) - 1
            more = f" +{others}" if others else ""
            parts.append(Text(f"{job['kind']} {progress(job)}{more}", "cyan"))
        if self.status and not self.status["enabled"]:
            parts.append(Text("disabled", "yellow"))
        if self.status and not (self.status["reviews"] or self.status["findings"]):
            parts.append(Text("not reviewed yet", "yellow"))
        elif self.status:
            found = self.status["finding_counts"]
            tallies = [f"{found['open'] + found['regressed']:,} open", count(found["lead"], "lead")]
            parts.append(Text(", ".join([*tallies, f"{found['fixed']:,} fixed"]), "dim"))
        line = Text("  ").join(parts)
        line.truncate(max(1, width - state.cell_len), overflow="ellipsis", pad=True)
        return line + state
