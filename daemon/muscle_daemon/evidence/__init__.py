"""What work has cost and saved, and what the record suggests."""
