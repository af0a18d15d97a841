"""What the daemon does when a coding agent's hook calls."""
