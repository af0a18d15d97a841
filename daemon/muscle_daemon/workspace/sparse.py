"""Tell a file that is deleted from one that a sparse checkout leaves out, or that is unreadable."""

import os

from muscle_daemon.workspace.git import Git

REASON = "outside the sparse checkout"


async def left_out(git: Git, folder: str = ".") -> dict[str, str]:
    """Map each file that git tracks but keeps off the disk to the id of its content."""
    listed = await git.fields("ls-files", "-z", "-t", "--stage", "--", folder)
    rows = (row.partition("\t") for row in listed)
    return {
        path: heading.split()[2]
        for heading, _, path in rows
        if heading.startswith("S 100") and is_missing(git.root, path)
    }


def is_missing(root: str, path: str) -> bool:
    """Tell whether a path is known not to exist. Behind an unreadable folder, that is not known."""
    try:
        os.lstat(f"{root}/{path}")
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    except ValueError:  # No file can have such a name.
        return True
    return False
