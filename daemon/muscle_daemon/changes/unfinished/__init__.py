"""Find the work that a change leaves unfinished: lost errors, stubs and undeclared packages."""
