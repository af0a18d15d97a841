"""Suites, scores, the release gate, planted faults and saved reports."""
