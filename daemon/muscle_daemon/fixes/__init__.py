"""Make, test, apply and undo fixes, and verify edits that someone else made.

`candidates` gets a patch for each finding, and `screening` rejects bad patches without running the
project. `batches` runs the project's checks on the rest, `landing` writes those that pass, and
`crediting` updates memory. `fixing` drives these steps for muscle's own fixes. `verify` does the
same for the user's edits, with `edit_trial` and `sides` in the place of `batches`.

Both get their verdicts from the same parts: `environment` runs and compares the checks, `proof`
looks for a test that tells the versions apart, `vouching` for one that runs the change, and
`closing` decides which findings are gone.
"""
