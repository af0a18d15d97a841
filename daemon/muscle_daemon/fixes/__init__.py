"""Make, test, apply and undo fixes, and verify edits that someone else made.

`candidates` gets a patch for each finding, and `screening` rejects bad patches without running the
project. `batches` and `verifier` run the project's checks on the rest, `landing` writes those that
pass, and `crediting` updates memory. `fixing` drives these steps for muscle's own fixes, and
`verify` reuses the screening and the checks for the user's edits.
"""
