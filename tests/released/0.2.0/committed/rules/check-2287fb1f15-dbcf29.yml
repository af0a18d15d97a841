id: check-2287fb1f15
language: python
severity: warning
message: '`fetch_page` is called with no timeout, so a silent server hangs the worker.'
rule:
  pattern: $_.fetch_page($URL)
metadata:
  muscle:
    origins: []
    needs: []
    lead: false
    local: false
    category: best_practice
    severity: MEDIUM
    question: Can this call wait for ever?
    good: client.fetch_page(url, timeout=5)
    tests: true
