"""Name the files that coding agents read, and the markers of muscle's block in them."""

HOST_FILES = ("CLAUDE.md", "AGENTS.md")
START_MARKER = "<!-- MUSCLE_PUBLISHED_START -->"
END_MARKER = "<!-- MUSCLE_PUBLISHED_END -->"
