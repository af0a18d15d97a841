"""Recognise the files that a review skips: binary, generated, vendored or muscle's own."""

import re
from collections import Counter

from muscle_daemon import languages
from muscle_daemon.domain.coverage import Gap
from muscle_daemon.domain.host_files import END_MARKER, HOST_FILES, START_MARKER
from muscle_daemon.domain.source import Source

OURS = "written by muscle"

_BINARY = frozenset(
    "png jpg jpeg gif webp avif bmp ico icns tif tiff psd pdf zip gz tgz bz2 xz zst 7z rar tar "  # noqa: SIM905
    "jar war whl egg class pyc pyo pyd so dylib dll exe o a rlib wasm woff woff2 ttf otf eot "
    "mp3 mp4 m4a mov avi webm ogg wav flac sqlite sqlite3 parquet npy npz pkl pt onnx mo "
    "doc docx xls xlsx ppt pptx".split()
)
_VENDORED = re.compile(
    r"(?:^|/)(?:node_modules|bower_components|_?vendor(?:ed)?|third[_-]?party|site-packages"
    r"|\.?venv|\.tox|\.yarn|Pods|wwwroot/lib)/"
)
_BUILT = re.compile(r"(?:^|/)(?:dist|__pycache__|__generated__|__snapshots__|\.next)/")
_GENERATED_NAME = re.compile(
    rf"(?:\.lock|\.snap|[._](?:generated|gen)\.\w+|{languages.any_pattern('generated_paths')})$"
)
_GENERATED_MARK = re.compile(
    r"(?im)^\s*(?:#|//|/?\*+|--|<!--|;|\"\"\")[\s*!]*(?:@generated\b|<auto-?generated"
    r"|(?:this (?:file|code) (?:is|was|has been) )(?:auto(?:matically)?[- ]?)?generated\b"
    r"|auto(?:matically)?[- ]?generated\b(?: (?:by|from|file|code)\b|\W*$)"
    r"|.{0,40}\bgenerated\b.{0,160}\bdo not (?:edit|modify)(?: (?:this|it|by|manu|dir)|\W*$))"
)
_OUR_FILE = re.compile(
    r"\.(?:claude|agents|codex)/(?:skills|agents)/muscle-(?:avoid-|find-|[a-z-]+/SKILL\.md$)"
)
_OUR_BLOCK = re.compile(rf"(?s){START_MARKER}.*{END_MARKER}")
_MINIFIED_LINE = 300
_NAMED_PER_FOLDER = 100


def by_name(path: str, target: str, mark: str | None) -> str | None:
    """Return why to skip a path, if at all. Folders above the user's chosen target do not count."""
    if path.rpartition(".")[2].lower() in _BINARY and "." in path:
        return "binary"
    if mark is not None:
        return mark or None
    if _OUR_FILE.match(path):
        return OURS
    below = path[len(target) :]
    if _VENDORED.search(below):
        return "vendored"
    return "generated" if _BUILT.search(below) or _GENERATED_NAME.search(path) else None


def looks_generated(path: str, text: str) -> bool:
    if _GENERATED_MARK.search("\n".join(text[:2000].split("\n")[:20])):
        return True
    minifiable = path.endswith((".js", ".mjs", ".cjs", ".css"))
    return minifiable and len(text) > 2000 and len(text) > _MINIFIED_LINE * (text.count("\n") + 1)


def is_only_our_block(source: Source) -> bool:
    """Say whether the only change to `CLAUDE.md` or `AGENTS.md` is the block that muscle writes."""
    if source.path not in HOST_FILES or START_MARKER not in source.read():
        return False
    before = source.before.read() if source.before else None
    return changed_only_by_us(source.path, before, source.read())


def changed_only_by_us(path: str, before: str | None, after: str | None) -> bool:
    if path not in HOST_FILES:
        return _OUR_FILE.match(path) is not None
    return without_our_block(after or "") == without_our_block(before or "")


def without_our_block(text: str) -> str:
    return _OUR_BLOCK.sub("", text).strip()


def collapsed(gaps: list[Gap]) -> list[Gap]:
    """Merge the gaps in a large vendored or built folder into one gap for the whole folder."""

    def folder(gap: Gap) -> str | None:
        match = _VENDORED.search(gap.file) or _BUILT.search(gap.file)
        return gap.file[: match.end()] if match else None

    keys = [(folder(gap), gap.reason) for gap in gaps]
    counts = Counter(keys)
    crowded = {key: n for key, n in counts.items() if key[0] and n > _NAMED_PER_FOLDER}
    folders = [Gap(file=name or "", reason=why, files=n) for (name, why), n in crowded.items()]
    return folders + [gap for gap, key in zip(gaps, keys, strict=True) if key not in crowded]
