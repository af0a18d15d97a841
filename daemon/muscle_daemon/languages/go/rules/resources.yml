id: go-body-not-closed
language: go
message: Response body is never closed
note: Each call leaks a connection.
metadata:
  severity: medium
  category: correctness
  fix: Defer `Body.Close()` after the error check.
  aliases: bodyclose
  first_line: true
rule:
  kind: short_var_declaration
  all:
    - has: {field: left, has: {nthChild: 1, kind: identifier, pattern: $RESPONSE, not: {regex: ^_$}}}
    - has: {field: right, regex: '^(http\.(Get|Post|PostForm)|(\w+\.)?(http|Default)?[cC]lient\.Do)\('}
  not:
    precedes:
      stopBy: end
      any:
        - regex: \.Close\b
        - has:
            stopBy: end
            pattern: $RESPONSE
            inside: {any: [kind: argument_list, kind: expression_list, kind: literal_element, kind: send_statement]}
---
id: go-context-not-cancelled
language: go
message: Cancel function is thrown away
note: The context and its timer stay alive until the parent ends.
metadata:
  severity: medium
  category: correctness
  fix: Keep the function, and `defer cancel()`.
  aliases: govet
rule:
  any: [kind: short_var_declaration, kind: assignment_statement]
  regex: '^\w+, _ :?= context\.With(Cancel|Timeout|Deadline)\('
---
id: go-defer-in-loop
language: go
message: Defer inside a loop
note: Deferred calls wait for the function to return, so each round's file or lock stays held.
metadata:
  severity: low
  category: correctness
  fix: Move the loop's body into a function.
  aliases: gocritic revive
rule:
  kind: defer_statement
  regex: ^defer [\w.]+\.(Close|R?Unlock)\(\)$
  inside: {stopBy: {kind: func_literal}, kind: for_statement}
  not: {precedes: {stopBy: end, any: [kind: return_statement, kind: break_statement]}}
---
id: go-wrong-unlock
language: go
message: Lock is not released as it was taken
note: The deferred call deadlocks or panics.
metadata:
  severity: high
  category: correctness
  fix: Pair `Lock` with `Unlock`, and `RLock` with `RUnlock`.
  aliases: staticcheck gocritic
rule:
  kind: defer_statement
  any:
    - {regex: \.(R?Lock|RUnlock)\(\)$, follows: {matches: same-lock, regex: \.Lock\(\)$}}
    - {regex: \.(R?Lock|Unlock)\(\)$, follows: {matches: same-lock, regex: \.RLock\(\)$}}
  all:
    - has: {has: {has: {field: operand, pattern: $LOCK}}}
utils:
  same-lock: {kind: expression_statement, has: {has: {has: {field: operand, pattern: $LOCK}}}}
---
id: go-resource-not-closed
language: go
message: "`$NAME` is never closed"
note: Each call leaks a file or a connection.
metadata:
  severity: medium
  category: correctness
  fix: Defer `Close()` after the error check.
  aliases: sqlclosecheck
  first_line: true
rule:
  kind: short_var_declaration
  all:
    - has: {field: right, regex: '^(os\.(Open|OpenFile|Create)|(\w+\.)?(db|DB|tx)\.Query(Context)?)\('}
    - has: {field: left, has: {nthChild: 1, kind: identifier, pattern: $NAME, not: {regex: ^_$}}}
    - precedes: {stopBy: end, has: {stopBy: end, kind: identifier, pattern: $NAME}}
    - not: {inside: {stopBy: end, kind: function_declaration, has: {field: name, regex: ^(main|init|Example\w*)$}}}
    - not: {precedes: {stopBy: end, has: {stopBy: end, kind: identifier, pattern: $NAME, matches: released}}}
    # Rows close themselves when a loop reads them to the end.
    - not: {precedes: {stopBy: end, kind: for_statement, regex: '^for \w+\.Next\(\)', not: {regex: 'return|break'}}}
utils:
  released:
    inside:
      any:
        - {kind: selector_expression, has: {field: field, regex: ^(Close|Fd)$}}
        - any: [kind: expression_list, kind: literal_element, kind: send_statement, kind: type_assertion_expression]
        - kind: argument_list
          not:
            follows: {regex: '^((json|xml|yaml)\.New(De|En)coder|io\.(ReadAll|Copy)|fmt\.Fprint\w*|bufio\.NewScanner)$'}
---
id: go-return-while-locked
language: go
message: Function returns with `$LOCK` still locked
note: The other paths release the lock. After this one, the next caller waits for ever.
metadata:
  severity: high
  category: correctness
  fix: Unlock before returning, or `defer` the unlock.
  first_line: true
rule:
  kind: return_statement
  inside:
    kind: statement_list
    inside:
      kind: block
      inside:
        kind: if_statement
        all:
          - follows:
              stopBy: {regex: '[uU]nlock'}
              kind: expression_statement
              regex: ^[\w.]+\.R?Lock\(\)$
              has: {has: {has: {field: operand, pattern: $LOCK}}}
          - not: {regex: '[uU]nlock|[rR]elease'}
          - precedes:
              stopBy: end
              kind: expression_statement
              regex: ^[\w.]+\.R?Unlock\(\)$
              has: {has: {has: {field: operand, pattern: $LOCK}}}
          - not: {follows: {stopBy: end, kind: defer_statement, regex: '[uU]nlock'}}
