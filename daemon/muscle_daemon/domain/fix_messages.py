"""Recognise the commit messages that say that a bug was fixed, in the common languages."""

import re

SAYS_FIX = (
    r"(^|[^a-z])(fix|bug|crash|regress|leak|prevent|avoid|correct|wrong|broken|handle"
    r"|missing|race|panic"
    r"|corrig|corrèg|correg|corrett|arregl|soluciona|consert|répar|risol|behob|beheb|fehler|korrig"
    r"|oplos|opgelost|herstel|napraw|popraw|oprav|javít|düzelt|korja|rätta|perbaik|sửa)"
    # git may not know the cases of other alphabets, so these leave out their first letter.
    r"|справ|иправ|шибк|фикс|Фикс|ιόρθ|修复|修復|修正|解决|解決|バグ|不具合|直し|수정|버그|고침"
    r"|إصلاح|اصلاح|תיקון|แก้|🐛|🚑"
)
NO_BUG = re.compile(
    r"(?i)\b(typos?|docs?|docstrings?|documentation|comments?|lint\w*|flake8|pep ?8"
    r"|mypy|typing|type hints?|format(ting)?|style"
    r"|spelling|readme|changelog|ci|tests?)\b|^revert"
)


def says_fix(message: str) -> bool:
    """Tell whether a commit's subject, or the like, says that it fixes a bug."""
    return bool(re.search(SAYS_FIX, message, re.I)) and not NO_BUG.search(message)
