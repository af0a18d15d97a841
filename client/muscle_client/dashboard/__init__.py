"""`muscle dashboard`: one HTML file, with no script and nothing to fetch."""
