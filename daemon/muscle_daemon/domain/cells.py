"""Define the script that stands for a Jupyter notebook.

Every stage reads a notebook as this script, which has no outputs, and counts lines in it. So
running a notebook again changes nothing. A finding gets its line in the file as it is handed out.
"""

HEADER = "# Jupyter notebook: "
"""The script's first line is this, followed by the name of the kernel's language."""
CODE = "# %% [code cell]"
TEXT = "# %% [text cell]"
"""The lines of such a cell follow as comments."""
OUTPUT = "# %% [secrets in the outputs or metadata]"
MARKERS = (CODE, TEXT, OUTPUT)
