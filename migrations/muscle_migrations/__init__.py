"""Alembic migrations. Revisions are four digits, in order; a released one is never edited."""
