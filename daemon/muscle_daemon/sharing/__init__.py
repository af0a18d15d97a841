"""Share rules between projects, and advice for models between users, by consent.

`borrowing` reads another project's rules through `source`, has `offers` and `privacy` strip what is
private, and stores the rest as loans. `relating` keeps the user's `catalog` of projects, which are
compared by their `fingerprints`. `model_packs` installs and contributes model packs.
"""
