"""Implement `muscle run`, which has a model write code until the project's checks pass.

Each iteration of `loop` builds a prompt (`briefing`), writes the reply's files (`files`), runs the
checks (`checks`), judges them (`verdict`) and saves its progress (`checkpoints`). `remedies` and
`outcomes` keep what sessions have learned, for later prompts and for `kb` and `improve`.
"""
