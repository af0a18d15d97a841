"""Keep the ledger of findings, and the rules, notes and loans that a project remembers.

`recall` takes a review's findings, `tracking` and `matching` pair them with the ledger's entries,
and `settling` decides which entries are fixed or back. The changes collect in an `update.Update`
and are stored at once, after which `scoring` and `ageing` set each rule's status. `guidance` picks
what goes into the next prompt.
"""
