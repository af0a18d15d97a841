"""Decide which words of a rule are private to the lending project, and must not leave it."""

import builtins
import functools
import io
import keyword
import os
import re
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from muscle_daemon.domain.text import vocabulary
from muscle_daemon.sharing.census import Census
from muscle_daemon.system.scrubbing import Scrubbed, scrub

# Words of the languages and their standard libraries, which give no project away.
_LANGUAGE = frozenset(
    [
        *keyword.kwlist,
        *sys.stdlib_module_names,
        *dir(builtins),
        *"""
        const let var new function func fn go defer nil null undefined true false typeof of mut
        instanceof throw catch void match err string byte error make append panic Some Ok Err Vec
        Box Option Result String Number Boolean Object Array JSON Math Date Promise Map Set RegExp
        Error parseInt parseFloat isNaN fetch setTimeout console document window process require
        Integer Long Double List System Thread Throwable RuntimeException IOException
        """.split(),  # noqa: SIM905
    ]
)
_METHODS = frozenset(
    [
        *(name for kind in (str, bytes, list, dict, set, io.TextIOWrapper) for name in dir(kind)),
        *"""
        has contains length size equals then push slice concat forEach includes indexOf toString
        innerHTML textContent unwrap expect clone put post run call send abort bail Fatal Exit xit
        """.split(),  # noqa: SIM905
    ]
)
_PUBLIC = frozenset(
    """
    I Windows Linux Unix Mac Android Python Java JavaScript TypeScript Go Rust Node Unicode Docker
    Git GitHub PostgreSQL Postgres MySQL SQLite Redis React Django Flask OAuth GraphQL WebSocket
    NaN macOS iOS ReDoS DoS IPv4 IPv6 GET POST PUT DELETE utf utf8 ascii latin md5 sha1 sha256
    """.split()  # noqa: SIM905
)
# As part of a project's or a person's name, these name nobody.
_GENERIC = frozenset(
    """
    api app web lib cli sdk core main project server client service backend frontend src test tests
    demo example tool tools util utils common repo the and bot dev user admin root github noreply
    com org mail info contact code source data python node
    """.split()  # noqa: SIM905
)
_TOP_PACKAGE = r"(?:(?:src|lib|packages|crates)/)?[^/]+/(?:__init__\.py|package\.json|Cargo\.toml)"
_QUOTE = re.compile(r"`+[^`]+`+|\"[^\"]+\"|“[^”]+”|(?<!\w)'[^']+'(?!\w)")
_LITERAL = re.compile(r"(?:\b[a-z]{1,2})?(\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'|`[^`]*`)")
_NAME = re.compile(r"(?<![\w$])[^\W\d]\w*")
_CHAIN = re.compile(r"(?<![\w\[$])[^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*(?:\([^()]*\))?")
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|\w\w(\.|::)\w|\w\((?!s\))")


@dataclass(frozen=True)
class Privacy:
    identities: frozenset[str]
    """The lender's names, its authors' names and its commit subjects, which are never shared."""
    defined: frozenset[str]
    imported: frozenset[str]
    familiar: frozenset[str]
    """The words in the borrower's own code, which reveal nothing new to the borrower."""
    secrets: Collection[str]

    @functools.cached_property
    def _spelled(self) -> list[tuple[str, str]]:
        return [(name, _letters(name)) for name in self.identities]

    def scrubbed(self, text: str) -> Scrubbed:
        letters = _letters(text)
        present = [name for name, spelled in self._spelled if spelled in letters]
        return scrub(text, present, self.secrets)

    def prose(self, text: str) -> Scrubbed:
        """Scrub a sentence, keeping only the code and names that are known to be public."""
        removed = []
        # In A Title Like This, a capital does not mark a name.
        titled = not re.search(r"\b[a-z]{5}", text)

        def quote(match: re.Match[str]) -> str:
            inner = match[0][1:-1]
            if self.is_generic(inner) and all(map(self._is_public, _CHAIN.findall(inner))):
                return match[0]
            removed.append("code")
            return "[code]"

        def name(match: re.Match[str]) -> str:
            word, opens = match[0], re.search(r"(^|[.!?:] )\W*$", match.string[: match.start()])
            capital = re.fullmatch(r"[A-Z][a-z]+", word) and not (titled or opens)
            proper = capital and word.lower() not in self.familiar
            suspect = proper or _LOOKS_LIKE_CODE.search(word)
            if not suspect or (self._is_public(word) and self.is_clean(word)):
                return word
            removed.append("name")
            return "[name]"

        clean = self.scrubbed(text)
        text = _CHAIN.sub(name, _QUOTE.sub(quote, clean.text))
        return Scrubbed(text, list(dict.fromkeys(clean.removed + removed)))

    def is_clean(self, code: str) -> bool:
        """Tell whether code is free of the lender's names, string literals and long numbers."""
        bare = _LITERAL.sub(" ", code)
        # The operators are removed first, since a division can look like a path.
        return (
            not self.scrubbed(re.sub(r"[/*]", " ", code)).removed
            and all(self._is_common_literal(literal[1:-1]) for literal in _LITERAL.findall(code))
            and not any(map(self.is_private, _NAME.findall(bare)))
            and not re.search(r"\d{7}", bare)
        )

    def is_generic(self, code: str, most: int = 1) -> bool:
        """Tell whether code is a use of something public, with no more than `most` variables."""
        bare = _LITERAL.sub(" ", code)
        variables = {
            match[0]
            for match in _NAME.finditer(bare)
            if not bare[: match.start()].rstrip().endswith((".", "::"))
            and not re.match(r"=(?!=)|:(?!:)", bare[match.end() :])
            and match[0] not in _LANGUAGE
            and match[0] not in self.imported
        }
        return self.is_clean(code) and len(variables) <= most and variables <= self.familiar

    def is_private(self, word: str) -> bool:
        if word.startswith("_") and not word.endswith("_"):
            return True  # If both projects have such a name, that is chance.
        return (word in self.defined or not word.isascii()) and not self.is_known(word)

    def is_known(self, word: str) -> bool:
        known = (_LANGUAGE, _METHODS, _PUBLIC, self.imported, self.familiar)
        return any(word in words for words in known)

    def _is_public(self, chain: str) -> bool:
        """Tell whether a dotted name or call is public. Values passed to a library may not be."""
        callee, _, arguments = chain.partition("(")
        first, *members = _NAME.findall(callee)
        if first in self.imported or first in _LANGUAGE:
            members, arguments = [], re.sub(r"\w+=(?!=)", " ", arguments)
        values = _NAME.findall(_LITERAL.sub(" ", arguments))
        return all(map(self.is_known, [first, *members, *values]))

    def _is_common_literal(self, literal: str) -> bool:
        words = _NAME.findall(literal)
        common = len(literal) <= 20 and len(words) == 1 and self.is_known(words[0])
        return len(literal) <= 3 or (common and not re.search(r"[/@]|\d{4}", literal))


def between(
    lender: Census,
    history: tuple[set[str], set[str], set[str]],
    borrower: Census,
    texts: Iterable[str],
    secrets: Collection[str],
) -> Privacy:
    """Build the privacy filter for two projects. It can judge only the words in `texts`."""
    people, subjects, remotes = history
    packages = {name for manifest in lender.manifests() for name in manifest.names}
    titles = {os.path.basename(lender.project.home), *packages, *remotes}
    familiar = borrower.words()

    def parts(names: set[str]) -> set[str]:
        return {part.lower() for name in names for part in re.findall(r"[^\W\d_]{3,}", name)}

    # `Max` and `Page` are people, but also words.
    ordinary = familiar | _LANGUAGE | _METHODS
    handles = {name for name in people if name.lower() not in ordinary}
    packaged = {
        path.split("/")[-2].lower()
        for path in lender.own_paths()
        if re.fullmatch(_TOP_PACKAGE, path)
    }
    names = titles | handles | ((parts(titles) | parts(people) | packaged) - ordinary)
    names = {name for name in names if len(_letters(name)) > 2 and name.lower() not in _GENERIC}
    names |= {subject.rstrip(".") for subject in subjects if len(subject.split()) > 3}
    wanted = {word for text in texts for word in vocabulary(text).split()}
    defined, imported = lender.names(wanted - _LANGUAGE, {name for name in packages if "/" in name})
    return Privacy(frozenset(names), frozenset(defined), frozenset(imported), familiar, secrets)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
