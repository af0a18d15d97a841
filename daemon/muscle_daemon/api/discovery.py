"""Transcripts, and the chances that they show were missed."""
