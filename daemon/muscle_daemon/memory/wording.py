"""Another name for `domain.wording`, which released programs may import."""

from muscle_daemon.domain.wording import *  # noqa: F403
