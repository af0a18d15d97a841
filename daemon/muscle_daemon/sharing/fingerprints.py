"""Summarise a project's languages, dependencies and layout, and compare two such summaries."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from muscle_daemon.domain.borrowing import Fingerprint
from muscle_daemon.languages import language_of
from muscle_daemon.sharing.census import Census

# Only conventional folder names count as layout, because any other could be private.
_FOLDERS = frozenset(
    """
    src lib app apps api cmd pkg internal crates packages tests test spec docs examples scripts
    migrations templates static public components pages server client web benches deploy
    """.split()  # noqa: SIM905
)
_FRAMEWORKS = frozenset(
    """
    django flask fastapi starlette aiohttp tornado sqlalchemy celery pydantic click typer numpy
    pandas torch tensorflow react vue svelte next nuxt angular nestjs express fastify koa electron
    prisma gin echo fiber chi cobra gorm grpc tokio axum actix-web rocket serde clap diesel rails
    spring quarkus hibernate laravel symfony
    """.split()  # noqa: SIM905
)
_WEIGHTS = {"languages": 0.45, "frameworks": 0.25, "dependencies": 0.2, "layout": 0.1}
_MAX_DEPENDENCIES = 300
_MAX_NAMED = 5


def take(census: Census) -> Fingerprint:
    paths, manifests = census.own_paths(), census.manifests()
    counts = Counter(kind.name for kind in map(language_of, paths) if kind.kind == "code")
    own = {name.lower() for manifest in manifests for name in manifest.names}
    needed = {name for manifest in manifests for name in manifest.dependencies} - own
    return Fingerprint(
        languages={name: round(n / counts.total(), 3) for name, n in counts.most_common()},
        frameworks=sorted({found for name in needed if (found := _framework(name))}),
        dependencies=sorted(name for name in needed if not _framework(name))[:_MAX_DEPENDENCIES],
        layout=sorted({path.partition("/")[0] for path in paths if "/" in path} & _FOLDERS),
    )


def likeness(one: Fingerprint, other: Fingerprint) -> tuple[float, list[str]]:
    """Score two projects' similarity from 0 to 1, with reasons. No common language means 0."""
    ours, theirs = _families(one.languages), _families(other.languages)
    shared = {name: min(share, theirs[name]) for name, share in ours.items() if name in theirs}
    if sum(shared.values()) < 0.1:
        return 0, []
    score = _WEIGHTS["languages"] * min(sum(shared.values()), 1)
    reasons = [_reason("languages", [name for name, share in shared.items() if share >= 0.02])]
    for part in ("frameworks", "dependencies", "layout"):
        first, second = set(getattr(one, part)), set(getattr(other, part))
        if common := first & second:
            score += _WEIGHTS[part] * len(common) / len(first | second)
            reasons.append(_reason(part, sorted(common)))
    return round(score, 2), reasons


def _families(languages: Mapping[str, float]) -> dict[str, float]:
    """Merge the shares of JavaScript and TypeScript, as the same triggers run on both."""
    shares: dict[str, float] = {}
    for name, share in languages.items():
        family = "javascript/typescript" if name in ("javascript", "typescript") else name
        shares[family] = shares.get(family, 0) + share
    return shares


def _framework(dependency: str) -> str | None:
    """Name the framework in a dependency such as `@angular/core` or `spring-boot-starter`."""
    if dependency.startswith("spring-"):
        return "spring"
    # A Go module ends in its major version, as in `github.com/labstack/echo/v4`.
    parts = re.sub(r"/v\d+$", "", dependency).lstrip("@").split("/")
    return next((part for part in (parts[0], parts[-1]) if part in _FRAMEWORKS), None)


def _reason(part: str, names: Collection[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return f"{part}: {', '.join(list(names)[:_MAX_NAMED])}{more}"
