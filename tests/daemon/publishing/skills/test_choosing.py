"""Listing a collection, choosing from it, and the hosts' budgets."""

import json

import pytest

from muscle_client.wire.errors import MuscleError
from tests.support.skills import page, picture


@pytest.fixture
def collection(source):
    for folder in ("core/plan", "core/debug", "web/react/hooks", "web/vue/stores", "alone"):
        source.write(f"skills/{folder}/SKILL.md", page(folder.rpartition("/")[2]))
    return source


def groups_of(result):
    return {g["name"]: [skill["name"] for skill in g["skills"]] for g in result["groups"]}


def refusal(call, command, **params):
    with pytest.raises(MuscleError) as caught:
        call(command, **params)
    return f"{caught.value.code} {caught.value.hint}"


def test_a_listing_shows_groups_and_sizes_and_writes_nothing(uninitialised, call, collection):
    collection.write("skills/core/bad/SKILL.md", "Nothing.\n")
    before = picture(uninitialised.root)
    assert groups_of(call("add", source="../source", list=True)) == {
        "core": ["debug", "plan"],
        "ungrouped": ["alone"],
        "web/react": ["hooks"],
        "web/vue": ["stores"],
    }
    shown = " ".join(uninitialised.run("skills", "add", "../source", "--list").stdout.split())
    size = len("- plan: Does a thing. Use when asked.\n")
    assert f"core {2 * size + 1} 2 skills" in shown and f"plan {size} Does a thing" in shown
    assert "skills/core/bad:" in shown and picture(uninitialised.root) == before


def test_skills_are_chosen_and_removed_by_group_and_name(uninitialised, call, collection):
    before = picture(uninitialised.root)
    for choice, expected in [
        ({"group": ["web"]}, ["hooks", "stores"]),
        ({"group": ["Vue,ungrouped"]}, ["alone", "stores"]),
        ({"group": ["skills/core/"], "skill": ["hooks"]}, ["debug", "plan", "hooks"]),
        ({"exclude": ["web", "plan"]}, ["alone", "debug"]),
    ]:
        assert call("add", source="../source", **choice)["skills"] == expected
    for choice, expected in [
        ({"group": ["cor"]}, "GROUP_NOT_FOUND Did you mean core?"),
        ({"skill": ["plan", "degub"]}, "SKILL_NOT_FOUND Did you mean debug?"),
        ({"skill": ["web"]}, "use --group web"),
        ({"group": ["plan"]}, "use --skill plan"),
        ({"exclude": ["reakt"]}, "Did you mean react?"),
        ({"group": ["core"], "rename": "both"}, "INVALID_PARAMS"),
    ]:
        assert expected in refusal(call, "add", source="../source", **choice)
    assert "Did you mean hooks?" in refusal(call, "remove", name="hoks")
    assert "GROUP_NOT_FOUND" in refusal(call, "remove", group=["wbe"])
    assert "INVALID_PARAMS" in refusal(call, "remove")
    assert uninitialised.json("skills", "remove", "--group", "web")["skills"] == ["hooks", "stores"]
    assert call("remove", name="plan,alone")["skills"] == ["plan", "alone"]
    assert call("remove", source="../source")["skills"] == ["debug"]
    assert picture(uninitialised.root) == before


def test_a_name_in_two_groups_never_changes_hands_unasked(call, source):
    for group in ("chat", "mail"):
        source.write(f"plugins/{group}/skills/access/SKILL.md", page("access", f"{group}\n"))
        source.write(f"plugins/{group}/skills/same/SKILL.md", page("same"))
    hint = refusal(call, "add", source="../source", skill=["access"])
    assert "AMBIGUOUS_SKILL" in hint and "--skill plugins/mail/skills/access" in hint
    call("add", source="../source", skill=["mail/access"])
    for choice in ({"group": ["chat"]}, {}):
        added = call("add", source="../source", **choice)
        assert [each["folder"] for each in added["skipped"]] == ["plugins/chat/skills/access"]
    assert call("show", name="access")["body"] == "mail\n"
    call("add", source="../source", skill=["chat/access"], rename="chat-access")
    again = call("add", source="../source")
    assert groups_of(again) == {"chat": ["chat-access", "same"], "mail": ["same", "access"]}
    assert again["changes"] == again["skipped"] == []


def test_a_part_of_a_source_is_still_that_source(call, collection):
    call("add", source="../source/skills/core")
    collection.write("skills/core/plan/SKILL.md", page("plan", "New.\n"))
    assert call("add", source="../source")["skipped"] == []
    assert call("show", name="plan")["body"] == "New.\n"


def test_a_marketplace_with_mirrors_and_test_data(call, source):
    for folder in ("skills/pdf", "skills/pdf/assets/sample", "skills/art", "test/fixtures/fake"):
        source.write(f"{folder}/SKILL.md", page(folder.rpartition("/")[2]))
    source.write("SKILL.md", "# A manual, which hides no skill beneath it\n")
    plugins = [{"name": "documents", "source": "./", "skills": ["./skills/pdf"]}]
    source.write(".claude-plugin/marketplace.json", json.dumps({"plugins": plugins}))
    for link, target in [
        (".codex/skills/pdf", "skills/pdf"),
        (".gemini/skills/pdf/SKILL.md", "skills/pdf/SKILL.md"),
        (".gemini/skills/moved/SKILL.md", "moved/SKILL.md"),
        ("plugins/design/skills/art", "skills/art"),
    ]:
        (source.root / link).parent.mkdir(parents=True, exist_ok=True)
        (source.root / link).symlink_to(source.root / target)
    added = call("add", source="../source")
    assert groups_of(added) == {"design": ["art"], "documents": ["pdf"]}
    assert [each["folder"] for each in added["skipped"]] == ["."]
    assert added["passed_over"] == ["skills/pdf/assets/sample", "test/fixtures/fake"]
    assert call("add", source="../source", skill=["sample,fake"])["skills"] == ["sample", "fake"]


def test_a_project_that_is_its_own_source_ignores_the_copies(uninitialised, call):
    for body in ("Old.\n", "New.\n"):
        uninitialised.write("skills/ours/SKILL.md", page("ours", body))
        added = call("add", source=".")
    assert (added["found"], added["skipped"], len(added["changes"])) == (1, [], 2)


def test_a_large_collection_is_listed_briefly_and_added_in_parts(uninitialised, call, source):
    for n in range(210):
        source.write(f"group-{n % 3}/skill-{n}/SKILL.md", page(f"skill-{n}"))
    assert "TOO_LARGE See them with --list" in refusal(call, "add", source="../source")
    for options, text in [
        (["--list"], "70 skills"),
        (["--group=group-1", "--dry-run"], "70 files"),
    ]:
        shown = uninitialised.run("skills", "add", "../source", *options).stdout
        assert text in shown and len(shown.splitlines()) < 12


def test_the_budget_counts_what_is_there_and_follows_the_settings(uninitialised, call, source):
    def warnings(settings):
        uninitialised.write(".claude/settings.json", json.dumps(settings))
        return call("add", source="../source", dry_run=True)["warnings"]

    source.write("new/SKILL.md", page("new", description="x" * 992))
    hidden = page("hidden", description="x" * 900 + "\ndisable-model-invocation: true")
    source.write("hidden/SKILL.md", hidden)
    assert warnings({}) == []
    uninitialised.write(".claude/skills/old/SKILL.md", page("old", description="安" * 496))
    [warning] = warnings({"env": 3, "skillListingBudgetFraction": "much"})
    assert "8,450 characters (1,000 these skills, 1,000 the project's others" in warning
    assert "budget of 8,000" in warning and "--group" in warning
    for settings in [
        {"env": {"SLASH_COMMAND_TOOL_CHAR_BUDGET": "9000"}},
        {"skillListingBudgetFraction": 0.02},
        {"skillListingMaxDescChars": 100},
        {"skillOverrides": {"old": "name-only"}},
        {"model": "opus[1m]"},
    ]:
        assert warnings(settings) == []
    uninitialised.write(".claude/settings.json", "{")
    assert call("add", source="../source", tool=["cursor"], dry_run=True)["budgets"] == []
    call("install", tool=["cursor"])
    call("add", source="../source")
    assert "over its budget" in call("install", tool=["claude"])["warnings"][-1]
