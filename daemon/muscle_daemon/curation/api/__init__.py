"""Declare the operations for findings, rules, notes, escalations and views of all memory."""
