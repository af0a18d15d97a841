"""`muscle dashboard`, a report in one HTML file with no scripts and nothing to fetch.

`page` lays out the daemon's `overview` result, `chart` draws its graph, and `markup` escapes text.
"""
