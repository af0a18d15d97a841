"""Find the files that a task is about, and cut them down to a context pack.

`locating` lists the project's files and has `worker` score them with `ranking`, in a separate
process. `packing` reads the best files, `excerpts` chooses the passages that fit the token limit,
and `packs` renders and stores the result. `route` and `foresight` use the same search.
"""

PACK_MARK = "# Context pack"
"""The first line of every context pack."""
