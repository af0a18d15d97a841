"""Share rules, lessons, notes and dismissals through git, as one small file each.

The files are the truth. `sync` copies those of the caller's checkout into the database, where this
clone's evidence about them is kept. `sharing` writes the files for what this clone has learned,
and runs only in the foreground.
"""
