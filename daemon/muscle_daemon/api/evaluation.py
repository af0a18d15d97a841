"""Benchmarks, release gates and mutation tests."""
