"""Model packs, which hold advice that is added to the prompts of one particular model.

`sources` fetches a pack, `bundles` parses it and `installed` stores it. For each job, `identity`
works out which model is in use and `choosing` picks its packs. `contributing` turns the project's
own rules into a pack and proposes it to a repository.
"""
