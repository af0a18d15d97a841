"""Write what the project has learned into the files that people and coding agents read.

`publish` reads the publishable rules, `statement` words each one safely, and `block` and
`specialists` turn them into the block, skills and agents. `host_files` plans and makes the edits,
inside the `markers`. `summaries` and `handoff` write pages to read, and `skills/` installs muscle
into other coding tools.
"""
