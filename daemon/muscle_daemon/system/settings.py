"""Declare every setting, with its type and default."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.fields import FieldInfo

from muscle_daemon.domain.finding import Level
from muscle_daemon.domain.record import Record
from muscle_daemon.system.model_names import (
    PROVIDERS,
    Provider,
    checked_canonical,
    checked_name,
    checked_url,
)

Intensity = Literal["minimal", "moderate", "intensive", "exhaustive"]
RelatedMode = Literal["off", "suggest"]
Execution = Literal["local", "worktree"]
Gate = Literal["block+fix", "block-all", "warn", "disabled"]
PackMode = Literal["off", "suggest", "auto"]
Platform = Literal["auto", "claude-code", "codex", "opencode"]


def _reject_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _checked_command(command: str) -> str:
    if "\0" in command:
        raise ValueError("it holds a null character")
    return command.strip()


def _checked_limit_key(name: str) -> str:
    if name.lower() not in PROVIDERS and not re.search(r"[.:]|^localhost$", name):
        raise ValueError("limits are given for a provider, or for a server as HOST[:PORT]")
    return name.lower()


def _checked_prices(prices: dict[Any, float]) -> dict[Any, float]:
    if not {"input", "output"} <= prices.keys():
        raise ValueError("a price needs both `input` and `output`")
    return prices


Whole = Annotated[int, BeforeValidator(_reject_bool)]
Seconds = Annotated[float, BeforeValidator(_reject_bool), Field(gt=0, le=31_536_000)]
Command = Annotated[str, AfterValidator(_checked_command)]
Models = list[Annotated[str, AfterValidator(checked_name)]]
_LimitName = Literal["concurrency", "requests_per_minute", "tokens_per_minute"]
Limits = dict[_LimitName, Annotated[Whole, Field(ge=1)]]
_PriceName = Literal["input", "cached", "output"]
_Dollars = Annotated[float, BeforeValidator(_reject_bool), Field(ge=0, le=1_000_000)]
Prices = Annotated[dict[_PriceName, _Dollars], AfterValidator(_checked_prices)]


class ProjectSettings(Record):
    related_project_mode: RelatedMode = Field(
        default="suggest",
        description="Whether this project may be listed for, and shown, related projects.",
    )
    model_pack_mode: PackMode = Field(
        default="suggest",
        description="off applies no model pack, suggest the installed ones, auto also the shipped.",
    )
    platform: Platform = Field(
        default="auto", description="The coding agent that new files are written for. auto is all."
    )


class ReviewSettings(Record):
    severity: Level = Field(default="low", description="The least severe findings to report.")
    fail_on: Level | None = Field(
        default=None, description="Exit 1 on a finding this severe, or worse."
    )
    exclude: list[str] = Field(
        default=[],
        description="Globs of files and folders to skip. One with no `/` matches at any depth.",
    )
    disabled_rules: list[str] = Field(
        default=[], description="Rules whose findings are not reported."
    )
    max_file_bytes: Whole = Field(
        default=1_000_000, ge=1, le=100_000_000, description="Larger files are skipped."
    )
    bundle_bytes: Whole = Field(
        default=48_000, ge=500, description="The most source code to send in one model request."
    )
    intensity: Intensity = Field(default="minimal", description="How hard the model looks.")
    context_bytes: Whole = Field(
        default=8000,
        ge=0,
        description="The most that callers and callees add to a request. 0 sends no other file.",
    )
    guideline_bytes: Whole = Field(
        default=4000, ge=0, description="The most that CLAUDE.md and AGENTS.md add to a request."
    )
    instructions: dict[str, Annotated[str, Field(max_length=2000)]] = Field(
        default={}, description="By glob: what the model should know when it reviews those files."
    )
    linters: bool = Field(
        default=True, description="Whether the project's own linters join a review that you start."
    )
    execution: Execution = Field(
        default="local", description="Where fixes are tried: in your files, or in a worktree."
    )


class CheckSettings(Record):
    compile: Command | None = Field(
        default=None, description="A shell command, in place of the compilers found. Needs trust."
    )
    lint: Command | None = Field(
        default=None, description="A shell command, in place of the linters found. Needs trust."
    )
    test: Command | None = Field(
        default=None, description="A shell command, in place of the tests found. Needs trust."
    )
    sarif: list[Command] = Field(
        default=[], description="Commands that print SARIF, or write it to `{output}`. Needs trust."
    )
    python: Command | None = Field(
        default=None, description="The project's interpreter, if it is not found. Needs trust."
    )
    keep_env: list[str] = Field(
        default=[], description="Keys and tokens that the tools get all the same. Needs trust."
    )
    disabled: list[str] = Field(default=[], description="Tools not to run, as `check` names them.")
    timeout_seconds: Seconds = Field(default=600, description="How long one tool may run.")


class ModelSettings(Record):
    provider: Provider | None = Field(
        default=None, description="The kind of API. In a project, needs trust."
    )
    base_url: Annotated[str, AfterValidator(checked_url)] | None = Field(
        default=None, description="The provider's address. In a project, needs trust."
    )
    name: str | None = Field(default=None, description="The model's id. In a project, needs trust.")
    find: Models = Field(default=[], description="Models that look for bugs. Needs trust.")
    refute: Models = Field(default=[], description="Models for second opinions. Needs trust.")
    fix: Models = Field(default=[], description="Models that write code. Needs trust.")
    summarise: Models = Field(default=[], description="Models for short answers. Needs trust.")
    fallback: Models = Field(
        default=[], description="Tried in order when a stage's own models fail. Needs trust."
    )
    limits: dict[Annotated[str, AfterValidator(_checked_limit_key)], Limits] = Field(
        default={},
        description="By provider or host: concurrency, requests_per_minute, tokens_per_minute.",
    )
    prices: dict[str, Prices] = Field(
        default={},
        description="By model: input, cached and output, in dollars a million tokens. Needs trust.",
    )
    identities: dict[str, Annotated[str, AfterValidator(checked_canonical)]] = Field(
        default={}, description="By label: the canonical model, as `model select` chose it."
    )
    context_tokens: Whole = Field(
        default=32_768, ge=1024, description="The context window that Ollama is asked for."
    )
    max_output_tokens: Whole | None = Field(
        default=None,
        ge=1,
        description="Limit of a reply with its reasoning: 65536 on MiniMax, else 16000.",
    )
    timeout_seconds: Seconds = Field(
        default=300, description="How long a model may stay silent, or an agent hold a task."
    )
    retries: Whole = Field(
        default=2, ge=0, le=5, description="Further tries after a passing failure."
    )
    concurrency: Whole = Field(
        default=4, ge=1, le=32, description="Requests at once to one provider, across all jobs."
    )
    daily_tokens: Whole = Field(
        default=500_000,
        ge=0,
        description="The most that automatic work may use in a day (UTC). Needs trust.",
    )


class HookSettings(Record):
    enabled: bool = Field(
        default=True, description="Whether coding agents' hooks do anything here."
    )
    gate: Gate = Field(default="disabled", description="What Stop does about new findings.")
    auto_review: bool = Field(
        default=False,
        description="Whether Stop queues a review, and automatic ones use the model. Needs trust.",
    )
    log_prompts: bool = Field(
        default=False, description="Whether the audit trail keeps prompts, masked. Needs trust."
    )


class LaneSettings(Record):
    idle_seconds: Seconds = Field(
        default=7200,
        description="After this long without a sign of its writer, a Lane's scope only warns.",
    )


class MemorySettings(Record):
    prompt_tokens: Whole = Field(
        default=600, ge=0, description="The most that lessons may add to one model request."
    )
    archive_after: Whole = Field(
        default=10, ge=1, description="Clean versions of its scope after which a rule is archived."
    )
    quiet_after: Whole = Field(
        default=3, ge=1, description="Dismissals after which a kind of finding goes quiet."
    )


class PublishSettings(Record):
    enabled: bool = Field(
        default=True, description="Whether reviews and `rules` write host files, skills and agents."
    )
    max_bytes: Whole = Field(
        default=2500, ge=1000, description="The block in CLAUDE.md and AGENTS.md stays below this."
    )


class TeamSettings(Record):
    enabled: bool = Field(
        default=False, description="Whether rules, notes and dismissals are also files to commit."
    )


class DaemonSettings(Record):
    idle_seconds: Seconds = Field(
        default=1800, description="The daemon exits after this long unused."
    )


class Settings(Record):
    project: ProjectSettings
    review: ReviewSettings
    checks: CheckSettings
    model: ModelSettings
    hooks: HookSettings
    lanes: LaneSettings
    memory: MemorySettings
    publish: PublishSettings
    daemon: DaemonSettings
    team: TeamSettings = TeamSettings()


FIELDS: dict[str, FieldInfo] = {
    f"{section}.{name}": field
    for section, kind in Settings.__annotations__.items()
    for name, field in kind.model_fields.items()
}


def is_list(key: str) -> bool:
    return get_origin(FIELDS[key].annotation) is list


def is_table(key: str) -> bool:
    return get_origin(FIELDS[key].annotation) is dict


def is_choice(key: str) -> bool:
    annotation = FIELDS[key].annotation
    return any(get_origin(kind) is Literal for kind in (annotation, *get_args(annotation)))


def build(values: dict[str, Any]) -> Settings:
    """Build Settings from values keyed by `section.name`. May raise pydantic's ValidationError."""
    sections: dict[str, dict[str, Any]] = {name: {} for name in Settings.model_fields}
    for key, value in values.items():
        section, name = key.split(".")
        sections[section][name] = value
    return Settings.model_validate(sections)


def value_of(settings: Settings, key: str) -> Any:
    section, name = key.split(".")
    return getattr(getattr(settings, section), name)
