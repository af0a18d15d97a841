"""List the mistakes that show in a change, each with its severity and what to do about it."""

from typing import NamedTuple

from muscle_daemon.domain.finding import Severity

SOURCE = "change"


class ChangeRule(NamedTuple):
    severity: Severity
    mistake: str
    advice: str


RULES = {
    "broken-call": ChangeRule(
        "HIGH",
        "A call does not fit its function's signature",
        "Change the calls, or keep the signature that they use.",
    ),
    "missing-name": ChangeRule(
        "HIGH",
        "A name, attribute or module is used that does not exist",
        "Use a name that exists, or keep the old one until nothing uses it.",
    ),
    "fix-undone": ChangeRule(
        "HIGH",
        "A change undoes a past fix",
        "Keep the fix, or make sure that its bug can no longer happen.",
    ),
    "test-deleted": ChangeRule(
        "MEDIUM",
        "A test is deleted while the code that it tests stays",
        "Restore the test. If the behaviour was meant to change, make it expect the new one.",
    ),
    "test-skipped": ChangeRule(
        "MEDIUM",
        "A test no longer runs, or may fail",
        "Let the test run, and fix whatever makes it fail.",
    ),
    "assertion-weakened": ChangeRule(
        "MEDIUM",
        "An assertion is removed or loosened",
        "Assert the exact result again, and fix the code if that fails.",
    ),
    "check-silenced": ChangeRule(
        "MEDIUM",
        "A comment or a cast silences a check",
        "Fix what the checker reports, and take the silencer out.",
    ),
    "check-relaxed": ChangeRule(
        "MEDIUM",
        "A setting makes tests, linters or CI accept more",
        "Restore the setting, and fix what it reports.",
    ),
    "error-swallowed": ChangeRule(
        "MEDIUM",
        "An error is newly swallowed",
        "Pass the error on, or handle only the one that you expect.",
    ),
    "stub-left": ChangeRule(
        "MEDIUM",
        "A placeholder stands in place of code",
        "Write the code, or restore what the placeholder replaced.",
    ),
    "undeclared-import": ChangeRule(
        "MEDIUM",
        "A package is imported that no manifest declares",
        "Add it with the project's package manager, or use what the project already has.",
    ),
    "stale-lock": ChangeRule(
        "MEDIUM",
        "A manifest changed without its lock file",
        "Run the package manager, so that it updates the lock file.",
    ),
    "duplicate-function": ChangeRule(
        "LOW",
        "A new function is a near copy of one that the project has",
        "Call the existing function, or share the common part.",
    ),
}
