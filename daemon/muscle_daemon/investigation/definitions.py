"""Another name for `domain.definitions`, which released programs may import."""

from muscle_daemon.domain.definitions import *  # noqa: F403
