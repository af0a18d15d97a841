"""What users of the original MUSCLE type is taken, or refused with what to type instead.

Lines are parsed and their params checked as the daemon would. Nothing is run.
"""

import itertools
import json

import pytest

from muscle_client.cli import invoke
from muscle_client.cli.tree import build_root
from muscle_client.wire.errors import MuscleError
from muscle_daemon.models import endpoint, providers
from muscle_daemon.project import doctor
from muscle_daemon.server.catalog import OPERATIONS
from muscle_daemon.system.settings import ModelSettings

# A command with what it requires, then after each `;` more that it takes. `a|b` tries both.
TAKEN = """
init; --non-interactive|--hooks|--no-hooks; --platform auto|opencode|claude-code|codex
init; --review-execution local|worktree; --related-mode off|suggest; --pack-mode off|suggest|auto
init; --canonical-model a/b@1
enable|disable|history|savings
status|doctor; --refresh
doctor|savings|discover; --json
uninstall; --force|--keep-data|--keep-config
settings show
settings api-key; --key|-k x
settings hooks; --enable|--disable; --gate block+fix|block-all|warn|disabled
settings review; --execution local|worktree
settings platform; --platform opencode|claude-code|codex|auto
settings model; --related-mode off|suggest
settings model; --canonical-model a/b@1; --clear; --pack-mode off|suggest|auto
model select; --canonical-model a/b@1; --clear; --pack-mode off|suggest|auto
settings reset; --force
review; --target|-t x; --language|-l go; --mode|-m review|auto-fix|plan|hybrid|pressure
review; --severity|-s critical|high|medium|low|info; --output|-o -; --format|-f text|json
review; --shadow|--failsafe|--fetch-sources|--no-db; --source-package a --source-package b
review; --workflow review-smart|review-comprehensive|review-fix-verify|pressure-review
review; --intensity|-i minimal|moderate|intensive|exhaustive
review -m hybrid; --max-fixes|-n 2; --execution local|worktree
review -m pressure; --focus|-F race,auth; --challenge fragility
check; --target|-t x; --language|-l go; --format|-f text|json
lifeline --prompt|-p x; --target|-t x; --model|-m x; --history|--no-history; --bisect-cmd x
lifeline -p x; --intensity|-i minimal|moderate|intensive|exhaustive
probe|diagnosis; --job-id|-j x
run --task|-t x; --language|-l go; --output|-o x; --max-iterations|-n 2; --timeout 60m
run -t x; --budget unlimited|auto|5000; --eval-mode all|sequential|parallel; --git --git-push
run -t x; --allow-warnings|--no-interactive|--git|--no-git|--kb|--no-kb|--no-template
run -t x; --estimate-cost; --format|-f text|json; --output-file|-O -; --webhook-url http://x
resume|abort x
discover; --since 14
filters verify; --filter x; --require-all
filters verify|trust|untrust; --json
cache clear; --older-than 7d
cost stats
cost clear; --force
cost delegation-report; --since 7d; --format text|json; --host-model x
optimize status|recommendations|history
optimize apply; --safe-only|--no-safe-only
optimize import; --provider claude|codex|all; --since 30
memory status|linked
memory|model history; --limit|-n 5
memory related; --refresh|--no-refresh|--include-stale|--hide-stale
memory related|refresh-catalog; --prune-stale|--no-prune-stale; --stale-days 9
memory refresh-catalog; --project x; --missing-only|--all-stale
memory import-project --project x; --mode snapshot|attach
memory unlink --project x
memory lesson-feedback --lesson-key x; --accept|--reject; --note x
memory promotion-candidates; --all|--candidates-only; --limit 5
memory promote-lesson|archive-lesson --lesson-id 1; --force|--no-force
memory archive-lesson --lesson-id 1; --reason x
kb stats
kb knowledge-add --pattern|-p x --solution|-s y; --root-cause|-r x; --language|-l go
kb|improve export|import /dev/null
kb|improve clear; --force
improve report|prompt
skills|agents|escalation|pack list
notes add --category|-c architecture|workflow|gotcha|dependency|integration --title|-t x
notes add -c gotcha -t x; --content|-m x; --file|-f /dev/null
notes list; --category|-c gotcha; --limit|-l 5
notes|backups show 1
notes update 1; --title|-t x; --content|-m x; --category|-c gotcha
notes dedupe; --threshold|-t 0.9
optimize-host-docs; --dry-run|--yes|-y|--skip-agents|--agents|--no-agents
optimize-host-docs; --only CLAUDE.md|AGENTS.md; --target x
model status
model packs list
model packs install|update; --bundle-path x; --canonical-model a/b@1; --repo a/b --ref main
model packs export-candidate; --canonical-model a/b@1; --output x; --rule-id a --rule-id b
model packs scaffold-repo --output-dir x
model packs submit --bundle-path x --repo a/b; --base-branch x; --draft|--no-draft
route --task x; --scope x; --json
pack --task x; --scope x; --acceptance x; --out x
pack gc --older-than 30d
long-eval run|mutate; --target|-t x
long-eval mutate; --test-command x; --limit 2; --timeout 30
long-eval reports; --limit|-n 2
long-eval cleanup; --days|-d 2; --force
long-eval benchmark; --baseline legacy|review-smart|review-comprehensive
long-eval benchmark; --candidate review-smart|review-comprehensive
long-eval benchmark; --history|--no-history|--enforce-gates|--no-enforce-gates
long-eval benchmark --suite all|core-review|neutral-baseline|related-project|unrelated-project
long-eval benchmark --suite model-pack
escalation resolve 1
backups|audit list; --limit|-n 2
backups restore 1; --dry-run
audit list; --action|-a skill_create
"""

REFUSED = {
    "init --api-key x": "settings api-key",
    "init --cli-path x": "plugin install",
    "settings platform --cli-path x": "plugin install",
    "settings api-key --source env|opencode|ask": "--key",
    "settings reset --keep-data": "never touches memory",
    "settings reset --keep-config": "reset KEY",
    "run -t x --interactive": "muscle resume",
    "run -t x --template": "--output",
    "run -t x --git-repo x": "--output",
    "run -t x --kb-path x": "kb export",
    "kb stats|knowledge-add|export|import|clear --path x": "kb export",
    "cost stats|clear --path x": "in that project",
    "skills|agents list --path x": "in that project",
    "backups list --type full|memory": "Leave --type out",
    "backups list --type claude_md": "optimize-host-docs",
    "backups list --type config": "settings reset",
}

KEYS = {
    "review": "session_id target_path issues summary workflow_name execution_mode duration_seconds"
    " tokens_used file line severity category title auto_fixable critical high medium low info",
    "check": "passed compiler_errors test_failures linter_warnings assertion_failures",
    "doctor": "project_path generated_at checks refresh key status label detail",
    "route": "tier recommended confidence rationale from_cache fallback fallback_reason",
    "savings": "project_path llm_calls token_savings_ledger command_evidence high_cost_stages"
    " totals count success_count input_tokens output_tokens total_tokens cache_tokens"
    " prompt_compaction_tokens_saved tokens_observed tokens_saved_estimate",
    "discover": "project_path since_days summary opportunities no_write_guarantee type severity"
    " message imported_turns_scanned review_runs_seen open_finding_files opportunity_count",
    "filters.verify": "passed filter_count results warnings name source reason",
    "filters.trust": "trusted filters_sha256 trust_path",
    "filters.untrust": "trusted removed trust_path",
    "run": "session_id task status total_iterations total_tokens total_duration_seconds iterations"
    " final_strategy artifacts budget_info git_commit",
}
DOCTORS_KEYS = """
project_initialized project_enabled platform cli_path api_key provider_endpoint claude_manifest
claude_marketplace_manifest codex_manifest claude_hooks codex_hooks plugin_manifest_digests
plugin_hook_digests plugin_command_docs_parity plugin_assets plugin_hook_runtime
active_review_snapshot model_identity external_importer
"""


def spellings(line):
    return map(list, itertools.product(*(word.split("|") for word in line.split())))


@pytest.fixture
def typed(monkeypatch):
    def check(name, /, **values):
        params = invoke._params(invoke.catalog.operation(name)["options"], values)
        return OPERATIONS[name].params.model_validate(params)

    monkeypatch.setattr(invoke, "run", check)
    return lambda words: build_root().main(words, standalone_mode=False)


def test_commands_and_options_are_taken(typed):
    for row in TAKEN.strip().splitlines():
        command, *options = row.split(";")
        for line in [command, *(command + option for option in options)]:
            for words in spellings(line):
                assert typed(words) is not None, words


def test_the_others_name_their_replacement(typed):
    for line, advice in REFUSED.items():
        for words in spellings(line):
            with pytest.raises(MuscleError) as refusal:
                typed(words)
            assert advice in refusal.value.hint, words


def test_a_workflow_stands_for_a_mode_or_an_intensity(typed):
    assert typed(["review", "--workflow", "review-smart"]).intensity == "moderate"
    assert typed(["review", "--workflow", "review-fix-verify", "-n", "1"]).mode == "auto-fix"
    assert typed(["review", "--workflow", "review-fix-verify", "-m", "hybrid"]).mode == "hybrid"
    with pytest.raises(ValueError, match="cannot go with --mode plan"):
        typed(["review", "--workflow", "pressure-review", "-m", "plan"])


def test_a_lane_may_be_named_as_it_is_spoken_of(typed):
    assert typed(["lane", "resume", "strategy", "Lane", "A", "--claim"]).lane == "A"
    assert typed(["lane", "resume", "strategy", "lane", "--claim"]).lane == "lane"


def test_results_have_their_keys():
    for name, keys in KEYS.items():
        schema = json.dumps(OPERATIONS[name].result.model_json_schema())
        assert [key for key in keys.split() if f'"{key}": {{' not in schema] == [], name
    assert set(DOCTORS_KEYS.split()) <= {key for key, _, _ in doctor._CHECKS}


@pytest.mark.parametrize(
    ("env", "host", "name"),
    [
        ({"MINIMAX_API_BASE": "com"}, "api.minimaxi.com", "MiniMax-M3"),
        ({"MINIMAX_API_BASE": "https://api.minimaxi.com/v1"}, "api.minimaxi.com", "MiniMax-M3"),
        ({"MINIMAX_API_BASE": "io", "MINIMAX_MODEL": "M2"}, "api.minimax.io", "M2"),
        ({"MINIMAX_MODEL": "M2", "MUSCLE_MODEL": "own"}, "api.minimax.io", "own"),
        ({"ANTHROPIC_MODEL": "MiniMax-M2.7"}, "api.minimax.io", "MiniMax-M2.7"),
        ({"ANTHROPIC_MODEL": "opus"}, "api.minimax.io", "MiniMax-M3"),
        ({"MINIMAX_API_BASE": "com", "MUSCLE_PROVIDER": "openai"}, "api.openai.com", ""),
    ],
)
def test_variables_choose_the_region_and_the_model(env, host, name):
    server = endpoint.choose_server(env, ModelSettings())
    assert (server.base_url, server.model) == (f"https://{host}/v1", name)


def test_variables_limit_requests():
    model = endpoint.Endpoint("openai", "http://localhost:1/v1", "openai", "m", None, None)
    env = {"MUSCLE_RATE_LIMIT": "4", "MUSCLE_MAX_CONCURRENT": "7"}
    limits, rate = providers.limits_of(model, ModelSettings(), env), providers.Rate()
    assert limits.concurrency == 7 and rate.wait(limits, 1, 100) == 0
    rate.sent.append((100, 1))
    assert [rate.wait(limits, 1, now) for now in (100, 100.125, 101)] == [0.25, 0.125, 0]
    for name, value in itertools.product(env, ["0", "-1", "fast", "nan"]):
        with pytest.raises(MuscleError, match=name):
            providers.limits_of(model, ModelSettings(), {name: value})
    with pytest.raises(MuscleError, match="`io` or `com`"):
        endpoint.choose_server({"MINIMAX_API_BASE": "eu"}, ModelSettings())
