id: check-ab6a9a10f0
language: python
severity: error
message: Cancelling a program that anyio started leaves its children running. Use `process.run` or `process.started`.
files:
- daemon/**
- '!daemon/muscle_daemon/system/process.py'
rule:
  any:
  - pattern: anyio.run_process($$$)
  - pattern: anyio.open_process($$$)
metadata:
  muscle:
    origins: []
    needs: []
    lead: false
    local: false
    category: best_practice
    severity: HIGH
    question: Does this code make that mistake?
    good: await process.run(command, cwd=root, env=env)
    tests: true
