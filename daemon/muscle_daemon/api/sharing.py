"""Other projects and their lessons."""
