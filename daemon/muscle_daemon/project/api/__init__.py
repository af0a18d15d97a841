"""Declare the operations on a project's lifecycle, settings, backups, jobs and change feed."""
