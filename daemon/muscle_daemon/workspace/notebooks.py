"""Read a Jupyter notebook as the script that `domain.cells` defines, and write edits back."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from muscle_daemon.domain import cells
from muscle_daemon.domain.text import one_line
from muscle_daemon.system.secrets import find_secrets

_SOURCE_KEY = re.compile(r'(?<!\\)"(?:source|input)"\s*:\s*')
_PICTURE = re.compile(r'("(?:image/\w+|application/pdf|png|jpeg)"\s*:\s*"|;base64,)[\w+/=\\]{200,}')
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_LINE_END = re.compile(r"\r\n|\r|\n")


class Script(NamedTuple):
    text: str
    file_lines: tuple[int, ...] = ()


class _Cell(NamedTuple):
    is_code: bool
    has_outputs_first: bool
    source: str | list[str]
    start: int
    end: int
    """`start` and `end` span the cell's source in the notebook's JSON."""

    @property
    def lines(self) -> list[str]:
        """List the cell's lines as the script has them."""
        text = "".join(self.source).encode(errors="replace").decode()
        lines = _LINE_END.split(text) if text else []
        if not self.is_code:
            lines = [_PICTURE.sub(r"\1", f"# {line}".rstrip()) for line in lines]
        return [f"{line} " if line in cells.MARKERS else line for line in lines]


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def as_script(path: str, text: str) -> Script:
    """Return a notebook's script. Any other text, a script included, comes back as it is."""
    if not is_notebook(path) or not (parsed := _parse(text)):
        return Script(text)
    language, found = parsed
    rows, position, line = [(cells.HEADER + language, 1)], 0, 1
    for cell in [*found, None]:
        between = text[position : cell.start if cell else len(text)]
        if leaks := [*_secrets(between, line)]:
            leaks.insert(0, (cells.OUTPUT, leaks[0][1]))
        at, line = len(rows), line + between.count("\n")
        if cell:
            raw, position = text[cell.start : cell.end], cell.end
            rows.append((cells.CODE if cell.is_code else cells.TEXT, line))
            rows += zip(cell.lines, _file_lines(raw, line), strict=False)
            line += raw.count("\n")
            at = len(rows) if cell.has_outputs_first else at
        rows[at:at] = leaks
    return Script("".join(f"{row}\n" for row, _ in rows), tuple(number for _, number in rows))


def code_only(path: str, text: str) -> str:
    """Return a text as a model may see it. Of a notebook that is not valid, that is nothing."""
    text = as_script(path, text).text
    return text if text.startswith(cells.HEADER) or not is_notebook(path) else ""


def with_script(text: str, script: str) -> str:
    """Put an edited script's code into a notebook's JSON, leaving every other character alone.

    Raises ValueError if anything but the lines of code cells differs.
    """
    found, edited = (_parse(text) or ("", []))[1], list[list[str]]()
    for line in script.removesuffix("\n").split("\n"):
        if line in cells.MARKERS or not edited:
            edited.append([])
        edited[-1].append(line)
    edited = [rows for rows in edited if rows[0] in (cells.CODE, cells.TEXT)]
    for cell, (_, *lines) in reversed([*zip(found, edited, strict=False)]):
        if cell.is_code and lines != cell.lines:
            source = _encoded(cell, text[cell.start : cell.end], lines, is_ascii=text.isascii())
            text = text[: cell.start] + source + text[cell.end :]
    if as_script(".ipynb", text).text != script:
        raise ValueError("only the lines of a notebook's code cells can be changed")
    return text


def _parse(text: str) -> tuple[str, list[_Cell]] | None:
    try:
        document = json.loads(text)
        sheets = document.get("worksheets") or [document]
        listed = [cell for sheet in sheets for cell in sheet["cells"]]
        return _kernel(document.get("metadata") or {}), [*_located(text, listed)]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _kernel(metadata: Any) -> str:
    about = metadata.get("language_info") or {}
    name = (metadata.get("kernelspec") or {}).get("language") or about.get("name") or "python"
    if not re.match("(?i)i?python|pyspark", name):
        return one_line(name.lower(), 30)
    return "python 2" if str(about.get("version")).startswith("2.") else "python"


def _located(text: str, listed: list[Any]) -> Iterator[_Cell]:
    """Find each cell's source in the text. An output may have a key of that name too."""
    keys, read = _SOURCE_KEY.finditer(text), json.JSONDecoder().raw_decode
    for cell in listed:
        source = cell["input" if "input" in cell else "source"]
        "".join(source)  # This raises TypeError unless it is text.
        for key in keys:
            value, end = read(text, key.end())
            if value == source:
                order = [name for name in cell if name in ("outputs", "source", "input")]
                yield _Cell(
                    cell["cell_type"] == "code", order[0] == "outputs", source, key.end(), end
                )
                break
        else:
            raise ValueError


def _file_lines(raw: str, line: int) -> Iterator[int]:
    """Yield the file's line for each line of a cell, whose JSON is `raw` and starts on `line`."""
    position, is_at_a_start = 0, True
    for string in _STRING.finditer(raw):
        line, position = line + raw.count("\n", position, string.start()), string.end()
        *whole, rest = _LINE_END.split(json.loads(string[0]))
        yield from [line] * (len(whole) + bool(rest) - (not is_at_a_start and bool(whole or rest)))
        is_at_a_start = not rest and (bool(whole) or is_at_a_start)
    yield line


def _secrets(outside: str, line: int) -> Iterator[tuple[str, int]]:
    """Yield each secret in outputs or metadata as a line of the script, with its file's line."""
    # Both replacements keep lines where they are.
    plain = _PICTURE.sub(r"\1", outside).replace('\\"', "'").replace("\\n", " ")
    for secret in find_secrets(plain, code=False):
        if secret.likely:
            value = re.sub(r"[\s\",]+", " ", plain[secret.start : secret.end])
            form = "password = '{}'" if secret.rule in ("credential", "url-password") else "{}"
            if secret.rule == "private-key":
                form = "-----BEGIN PRIVATE KEY-----{}-----END"
            yield f"# {form.format(value)}", line + plain.count("\n", 0, secret.start)


def _encoded(cell: _Cell, raw: str, lines: list[str], *, is_ascii: bool) -> str:
    """Write a cell's new lines as JSON, in the layout of its old ones."""
    if isinstance(cell.source, str):
        return json.dumps("\n".join(lines), ensure_ascii=is_ascii)
    parts = filter(None, [*(f"{line}\n" for line in lines[:-1]), *lines[-1:]])
    inner = raw[1:-1]
    before, after = inner[: len(inner) - len(inner.lstrip())], inner[len(inner.rstrip()) :]
    gaps = _STRING.split(inner)[1:-1]
    items = (gaps[0] if gaps else f",{before}").join(
        json.dumps(part, ensure_ascii=is_ascii) for part in parts
    )
    return f"[{before}{items}{after}]"
