"""A review's static and model stages, which turn source files into findings.

`static` runs the analyzers and caches their results. `model_review` cuts files into `pieces`,
groups these into `bundles`, and has `finder` send each with its context from `briefs`. `placing`
finds the model's claims in the code, `merging` removes duplicates, and `refuter` gets second
opinions.
"""
