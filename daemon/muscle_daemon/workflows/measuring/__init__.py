"""Benchmarks, mutation tests and their reports. Loaded on first use."""
