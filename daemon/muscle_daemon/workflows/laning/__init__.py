"""Lanes, where they meet the workspace, the checks and memory."""
