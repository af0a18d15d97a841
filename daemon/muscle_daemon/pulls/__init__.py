"""Review pull requests on GitHub and merge requests on GitLab, and learn from people's comments.

`locating` finds the service and its token, and `github` and `gitlab` speak to it through `rest`.
`planning` compares a review with the comments that are there, and `posting` makes the difference.
Nothing is kept between pushes except in those comments, since CI has no database.
"""
