"""`muscle run`: ask for files, write them, check them, and ask again."""
