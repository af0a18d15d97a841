"""Report what models cost and what muscle saved, and tune settings by that record.

`spending` and `standings` add up the database's rows, and `reports` turns them into results.
`advice` derives recommendations, which `tuning` applies and undoes. `importing` stores hosts'
transcripts (`transcript_records`), in which `discovery` looks for missed `opportunities`.
"""
