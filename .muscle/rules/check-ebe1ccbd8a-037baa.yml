id: check-ebe1ccbd8a
language: python
severity: error
message: The daemon's own environment, folder and home are not the caller's. Take them from `request.caller`.
files:
- daemon/**
- '!daemon/muscle_daemon/toolchain/shim/**'
rule:
  any:
  - pattern: os.environ
  - pattern: os.getenv($$$)
  - pattern: os.getcwd()
  - pattern: Path.home()
  - pattern: Path.cwd()
  - pattern: os.path.expanduser($$$)
metadata:
  muscle:
    origins: []
    needs: []
    lead: false
    local: false
    category: best_practice
    severity: HIGH
    question: Does this code make that mistake?
    good: key = request.caller.env["KEY"]
    tests: true
