id: py-sorted-in-place
language: python
message: Result of `sort` is kept
note: A list's `sort` changes it and returns None, so the variable is now None.
metadata:
  severity: high
  category: correctness
  fix: Use `sorted`, or call the method on a line of its own.
rule:
  kind: assignment
  all:
    - has: {field: left, pattern: $LIST}
    - has: {field: right, pattern: $LIST.sort()}
