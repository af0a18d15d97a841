"""Install skills, the block and the MCP entry for coding tools, so that it can all be undone.

`tools` says where each tool looks, and `tool_files` lists the files it needs, with skills read by
`folders` and mended by `pages`. Of a source that `sources` opens, `collection` finds the groups,
`adding` decides which skills go in, and `budget` and `cautions` warn.

For each command, `installing` has `planning` compare the files with the receipt and the disk, and
`applying` makes all the changes or none.
"""
