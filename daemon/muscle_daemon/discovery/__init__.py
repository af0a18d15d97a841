"""What coding agents' own transcripts show."""
