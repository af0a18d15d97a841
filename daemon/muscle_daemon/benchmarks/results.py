"""Define the results that benchmarks and mutation tests report."""

from typing import Literal

from pydantic import Field

from muscle_daemon.domain.evaluation import CheckRun
from muscle_daemon.domain.record import Record

Kind = Literal["review", "benchmark", "mutation"]
Change = Literal["gain", "same", "regression"]
Fate = Literal["caught", "missed", "does_not_compile", "timed_out", "no_verdict"]


class SavedReport(Record):
    id: str
    json_file: str
    markdown_file: str
    listed: bool = Field(description="Whether `long-eval reports` has it. That takes `init`.")


class ScoredPlace(Record):
    case: str
    file: str
    line: int
    text: str


class FoundShare(Record):
    found: int = 0
    bugs: int = 0


class Score(Record):
    strategy: str
    found: int
    bugs: int
    recall: float | None = Field(description="Null if no case ran.")
    false_positives: int
    true_leads: int = Field(description="Bugs with a lead and no finding. They count as missed.")
    false_leads: int
    tokens: int | None = Field(description="As the server counted. Null if it gave no count.")
    requests: int
    seconds: float = Field(description="In reviews, without setting up or learning.")
    by_kind: dict[str, FoundShare]
    models: list[str] = Field(description="Those whose answers it rests on.")
    missed: list[ScoredPlace]
    false_alarms: list[ScoredPlace]


class StrategyComparison(Record):
    baseline: str
    candidate: str
    passed: bool
    axes: dict[str, Change]
    reasons: list[str]


class SuiteView(Record):
    name: str
    digest: str
    about: str
    cases: int = Field(description="Those that every strategy reviewed completely.")
    languages: list[str]


class BenchmarkModel(Record):
    name: str
    provider: str
    endpoint_kind: Literal["vendor", "loopback", "other server", "program"]


class NotRun(Record):
    case: str
    reason: str


class Benchmark(Record):
    status: Literal["complete", "incomplete"]
    version: str
    created_at: str
    suite: SuiteView
    model: BenchmarkModel | None = Field(description="Null if no strategy used one.")
    history: bool
    scores: list[Score]
    not_run: list[NotRun]
    gate: Literal["passed", "failed", "undecided"]
    enforced: bool
    recall_tolerance: float
    comparisons: list[StrategyComparison] = Field(description="Empty unless every case ran.")
    tokens_used: int = Field(description="With those of reviews that did not count.")
    report: SavedReport | None = None
    warnings: list[str]
    exit_code: int


class Mutant(Record):
    file: str
    line: int
    before: str
    after: str
    fate: Fate
    reached: bool = Field(description="Whether a test runs the statement.")
    detail: str | None = Field(description="A test that caught it, or why there is no verdict.")


class Mutation(Record):
    status: Literal["complete", "incomplete", "empty"] = "complete"
    reason: str | None = None
    hint: str | None = None
    target_path: str
    files: int = Field(default=0, description="Those that faults were looked for in.")
    possible: int = Field(default=0, description="The faults that they had room for.")
    checks: list[CheckRun] = Field(default=[], description="On the code without a fault.")
    mutants: list[Mutant] = Field(default=[])
    caught: int = 0
    missed: int = 0
    duration_seconds: float = 0
    report: SavedReport | None = None
    warnings: list[str] = Field(default=[])
    exit_code: int = 0
