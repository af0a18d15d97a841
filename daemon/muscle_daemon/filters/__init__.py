"""Shorten the output of commands, without hiding a failure."""
