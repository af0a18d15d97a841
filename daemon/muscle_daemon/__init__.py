"""The daemon, which holds all of muscle's behaviour. docs/architecture.md is its map."""

import sys

from muscle_daemon._moved import Forwarder

sys.meta_path.insert(0, Forwarder())
