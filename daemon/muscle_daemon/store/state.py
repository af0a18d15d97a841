"""Store facts about this copy of the project which, unlike settings, are not committed."""

import secrets
from typing import Any

from sqlalchemy import Connection, insert, select

from muscle_daemon.store.tables import project_state


def is_enabled(connection: Connection) -> bool:
    return _get(connection, "enabled") is not False


def set_enabled(connection: Connection, enabled: bool) -> None:
    _set(connection, "enabled", enabled)


def published(connection: Connection) -> list[str] | None:
    """Return the ids of the rules in the block last written, or None if none was ever written."""
    rule_ids: list[str] | None = _get(connection, "published")
    return rule_ids


def set_published(connection: Connection, rule_ids: list[str]) -> None:
    _set(connection, "published", rule_ids)


def published_lines(connection: Connection) -> list[str] | None:
    """Return the lines that this clone has added to the block, or None if none was recorded."""
    lines: list[str] | None = _get(connection, "published_lines")
    return lines


def set_published_lines(connection: Connection, lines: list[str]) -> None:
    _set(connection, "published_lines", lines)


def mirrored(connection: Connection) -> dict[str, str]:
    """Return the version of each folder of shared files that the database last followed."""
    return dict(_get(connection, "mirrored") or {})


def set_mirrored(connection: Connection, versions: dict[str, str]) -> None:
    _set(connection, "mirrored", versions)


def run_outcomes(connection: Connection) -> list[dict[str, Any]]:
    return list(_get(connection, "run_outcomes") or [])


def set_run_outcomes(connection: Connection, entries: list[dict[str, Any]]) -> None:
    _set(connection, "run_outcomes", entries)


def reviews_told_until(connection: Connection) -> float:
    """Return the end time of the latest background review that was reported to any agent."""
    return float(_get(connection, "reviews_told_until") or 0)


def set_reviews_told_until(connection: Connection, moment: float) -> None:
    _set(connection, "reviews_told_until", moment)


def consolidated_at(connection: Connection) -> float:
    return float(_get(connection, "consolidated_at") or 0)


def set_consolidated_at(connection: Connection, moment: float) -> None:
    _set(connection, "consolidated_at", moment)


def automatic_spend(connection: Connection) -> tuple[str, int]:
    day, tokens = _get(connection, "automatic_spend") or ("", 0)
    return day, tokens


def set_automatic_spend(connection: Connection, day: str, tokens: int) -> None:
    _set(connection, "automatic_spend", [day, tokens])


def identity(connection: Connection) -> str:
    """Return a random id that tells this database from one that a later `init` puts there."""
    if not _get(connection, "identity"):
        _set(connection, "identity", secrets.token_hex(4))
    return str(_get(connection, "identity"))


def _get(connection: Connection, key: str) -> Any:
    return connection.scalar(select(project_state.c.value).where(project_state.c.key == key))


def _set(connection: Connection, key: str, value: Any) -> None:
    row = {"key": key, "value": value}
    connection.execute(insert(project_state).prefix_with("OR REPLACE"), row)
