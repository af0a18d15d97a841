"""Hold what the reviews of some pull requests have to teach."""

from dataclasses import dataclass, field

from muscle_daemon.lessons.queue import QueuedFix


@dataclass
class Reviewed:
    requests: int = 0
    comments: int = 0
    """This counts the threads that reviewers began on lines of code."""
    fixes: list[QueuedFix] = field(default_factory=list)
    """These are the changes that answered such a thread."""
    dismissals: dict[str, str] = field(default_factory=dict)
    """This holds, by name, the shared file for each finding that a maintainer's reply dismissed."""
    warnings: list[str] = field(default_factory=list)
