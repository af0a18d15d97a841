"""Turn fixes and stated rules into lessons, find where their triggers match, and judge the matches.

`sources` gathers fixes, and `queue` holds each until it is committed or proven. `writing` has a
model write its lessons, which `drafts` admits by running their triggers. `stage` runs the stored
triggers, with those in `.muscle/rules/`. `judging` asks about each match, and `verdicts` keeps the
answer by the code that `places` finds around it. `copies` finds code like that which a fix changed,
and `twins` makes a trigger of it.

With no model, `teaching` and `mining` draw triggers from the edits alone: in `worker`, `diffing`
finds the edits and `recognising` gives each a *ladder* of patterns, of which `admission` keeps the
most general that matches few places. Their matches are only leads.
"""
