"""Find the tests, assertions, linters and CI steps that a change makes weaker."""
