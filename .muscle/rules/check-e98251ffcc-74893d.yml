id: check-e98251ffcc
language: python
severity: error
message: A blocking sleep or subprocess in a coroutine stalls the event loop, and with it every hook.
files:
- daemon/**
rule:
  any:
  - pattern: time.sleep($$$)
  - pattern: subprocess.run($$$)
  inside:
    kind: function_definition
    regex: '^async '
    stopBy:
      any:
      - kind: function_definition
      - kind: lambda
metadata:
  muscle:
    origins: []
    needs: []
    lead: false
    local: false
    category: best_practice
    severity: HIGH
    question: Does this code make that mistake?
    good: "def f():\n    time.sleep(1)"
    tests: true
