"""Lessons from other projects, by consent."""
