"""How a client finds, starts and speaks to a daemon. Standard library only."""
