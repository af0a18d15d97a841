id: check-e03feed755
language: python
severity: error
message: '`shutil.which` follows relative PATH entries into the repository under review. Use `programs.find_program`.'
files:
- daemon/**
- '!daemon/muscle_daemon/system/programs.py'
rule:
  pattern: shutil.which($$$)
metadata:
  muscle:
    origins: []
    needs: []
    lead: false
    local: false
    category: best_practice
    severity: HIGH
    question: Does this code make that mistake?
    good: go = find_program("go", env)
    tests: true
