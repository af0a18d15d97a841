id: check-6cd123cca3
language: python
severity: error
message: git runs with literal pathspecs here, so magic such as `:(exclude)` matches nothing and gives an empty result.
files:
- daemon/**
rule:
  kind: string
  regex: ^f?["']:\((exclude|top|glob|icase|literal|attr)
metadata:
  muscle:
    origins: []
    needs: []
    lead: false
    local: false
    category: best_practice
    severity: HIGH
    question: Does this code make that mistake?
    good: git.run("status", "--", "src")
    tests: true
