"""`muscle tui`, a terminal dashboard for triaging findings and browsing the daemon's data.

`views` declares each tab, `listing` loads its rows through `line`, and `board` is the screen that
shows them, with `rows` drawing the list and `cards` the selected row's detail.
"""
