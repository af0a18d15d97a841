id: js-missing-await
language: ts
message: Promise from `$NAME` is not awaited
note: The code carries on before the work is done, and a failure becomes an unhandled rejection.
metadata:
  severity: medium
  category: correctness
  fix: Put `await` in front of the call, or `void` if it is meant to run on its own.
  aliases: no-floating-promises
  first_line: true
rule:
  kind: call_expression
  all:
    - inside: {kind: expression_statement}
    - inside: {stopBy: {matches: function}, matches: function, regex: '^((public|private|protected|static|override)\s+)*async\b'}
    - matches: async-call
utils:
  function:
    any: [kind: function_declaration, kind: function_expression, kind: arrow_function, kind: method_definition]
  async-call:
    any:
      - all:
          - has: {field: function, kind: identifier, pattern: $NAME}
          - inside:
              stopBy: end
              kind: program
              has: {any: [matches: async-definition, {kind: export_statement, has: {matches: async-definition}}]}
          - not:
              inside:
                stopBy: end
                matches: function
                has:
                  stopBy: end
                  any:
                    - {kind: required_parameter, has: {stopBy: end, pattern: $NAME}}
                    - {kind: variable_declarator, has: {field: name, pattern: $NAME}}
                    - {kind: function_declaration, has: {field: name, pattern: $NAME}}
      - all:
          - pattern: this.$NAME($$$)
          - inside:
              stopBy: {kind: class_body}
              kind: class_body
              has:
                kind: method_definition
                regex: '^((public|private|protected|override)\s+)*async\s+[\w#]'
                has: {field: name, pattern: $NAME}
  async-definition:
    any:
      - {kind: function_declaration, regex: ^async\b, has: {field: name, pattern: $NAME}}
      - kind: lexical_declaration
        has: {all: [has: {field: name, pattern: $NAME}, has: {field: value, regex: ^async\b}]}
---
id: js-promise-as-condition
language: ts
message: Promise from `$NAME` is used as a condition
note: A promise is always true, whatever it resolves to, so the check always passes.
metadata:
  severity: high
  category: correctness
  fix: Put `await` in front of the call.
  aliases: no-misused-promises
  first_line: true
rule:
  kind: call_expression
  all: [matches: tested, matches: async-call]
utils:
  tested:
    any:
      - inside: {kind: unary_expression, regex: '^!'}
      - inside: {kind: parenthesized_expression, inside: {any: [kind: if_statement, kind: while_statement]}}
      - inside: {kind: ternary_expression, field: condition}
      - inside: {kind: binary_expression, has: {field: operator, regex: '^(&&|\|\|)$'}, matches: tested}
  function:
    any: [kind: function_declaration, kind: function_expression, kind: arrow_function, kind: method_definition]
  async-call:
    any:
      - has: {field: function, pattern: $NAME, regex: '^(bcrypt(js)?\.compare|argon2\.verify)$'}
        not: {has: {field: arguments, has: {nthChild: 3}}}
      - all:
          - has: {field: function, kind: identifier, pattern: $NAME}
          - inside:
              stopBy: end
              kind: program
              has: {any: [matches: async-definition, {kind: export_statement, has: {matches: async-definition}}]}
          - not:
              inside:
                stopBy: end
                matches: function
                has:
                  stopBy: end
                  any:
                    - {kind: required_parameter, has: {stopBy: end, pattern: $NAME}}
                    - {kind: variable_declarator, has: {field: name, pattern: $NAME}}
                    - {kind: function_declaration, has: {field: name, pattern: $NAME}}
      - all:
          - pattern: this.$NAME($$$)
          - inside:
              stopBy: {kind: class_body}
              kind: class_body
              has:
                kind: method_definition
                regex: '^((public|private|protected|override)\s+)*async\s+[\w#]'
                has: {field: name, pattern: $NAME}
  async-definition:
    any:
      - {kind: function_declaration, regex: ^async\b, has: {field: name, pattern: $NAME}}
      - kind: lexical_declaration
        has: {all: [has: {field: name, pattern: $NAME}, has: {field: value, regex: ^async\b}]}
---
id: js-promise-as-value
language: ts
message: "`$VALUE` is a promise here, not its result"
note: The promise has no such property, so this is undefined or throws.
metadata:
  severity: high
  category: correctness
  fix: Put `await` in front of the call that produces it.
rule:
  kind: member_expression
  all:
    - has: {field: object, kind: identifier, pattern: $VALUE}
    - not: {has: {field: property, regex: ^(then|catch|finally)$}}
    - inside:
        stopBy: {matches: function}
        follows:
          stopBy: end
          kind: lexical_declaration
          regex: ^const
          has:
            all:
              - has: {field: name, pattern: $VALUE}
              - has: {field: value, kind: call_expression, any: [matches: web-call, matches: async-call]}
utils:
  web-call:
    any:
      - has: {field: function, regex: ^(fetch|axios\.(get|post|put|patch|delete))$}
      - all:
          - any: [pattern: $RESPONSE.json(), pattern: $RESPONSE.text()]
          - inside:
              stopBy: {matches: function}
              follows:
                stopBy: end
                has: {all: [has: {field: name, pattern: $RESPONSE}, has: {field: value, regex: ^await fetch\(}]}
  function:
    any: [kind: function_declaration, kind: function_expression, kind: arrow_function, kind: method_definition]
  async-call:
    any:
      - all:
          - has: {field: function, kind: identifier, pattern: $NAME}
          - inside:
              stopBy: end
              kind: program
              has: {any: [matches: async-definition, {kind: export_statement, has: {matches: async-definition}}]}
          - not:
              inside:
                stopBy: end
                matches: function
                has:
                  stopBy: end
                  any:
                    - {kind: required_parameter, has: {stopBy: end, pattern: $NAME}}
                    - {kind: variable_declarator, has: {field: name, pattern: $NAME}}
                    - {kind: function_declaration, has: {field: name, pattern: $NAME}}
      - all:
          - pattern: this.$NAME($$$)
          - inside:
              stopBy: {kind: class_body}
              kind: class_body
              has:
                kind: method_definition
                regex: '^((public|private|protected|override)\s+)*async\s+[\w#]'
                has: {field: name, pattern: $NAME}
  async-definition:
    any:
      - {kind: function_declaration, regex: ^async\b, has: {field: name, pattern: $NAME}}
      - kind: lexical_declaration
        has: {all: [has: {field: name, pattern: $NAME}, has: {field: value, regex: ^async\b}]}
---
id: js-async-foreach
language: ts
message: Async callback passed to forEach
note: "`forEach` does not wait for its callback, so later code runs first and failures go unhandled."
metadata:
  severity: medium
  category: correctness
  fix: Use `for ... of` with `await`, or `await Promise.all(items.map(...))`.
  aliases: no-misused-promises
  first_line: true
rule:
  pattern: $_.forEach($CALLBACK)
constraints:
  CALLBACK: {regex: ^async\b}
---
id: js-async-predicate
language: ts
message: Async callback used as a test
note: The callback returns a promise, which is always true, so every item passes.
metadata:
  severity: high
  category: correctness
  fix: Await all the results first, then test them.
  aliases: no-misused-promises
  first_line: true
rule:
  pattern: $_.$METHOD($CALLBACK)
constraints:
  METHOD: {regex: ^(filter|some|every|find|findIndex)$}
  CALLBACK: {regex: ^async\b}
---
id: js-async-promise-executor
language: ts
message: Async function passed to new Promise
note: If the function throws, the promise is never settled and its callers wait for ever.
metadata:
  severity: medium
  category: correctness
  fix: Drop the wrapper, or catch errors inside and call `reject`.
  aliases: no-async-promise-executor
  first_line: true
rule:
  pattern: new Promise($EXECUTOR)
constraints:
  EXECUTOR: {regex: ^async\b, not: {has: {field: body, has: {kind: try_statement}}}}
---
id: js-rejection-escapes-try
language: ts
message: Promise from `$NAME` is returned from `try` without `await`
note: The function has left the block by the time the promise fails, so `catch` never sees the error.
metadata:
  severity: medium
  category: correctness
  fix: Write `return await`.
  aliases: return-await
  first_line: true
rule:
  kind: call_expression
  all:
    - inside:
        kind: return_statement
        inside:
          kind: statement_block
          not: {regex: \bawait\b}
          inside: {kind: try_statement, has: {kind: catch_clause}}
    - matches: async-call
utils:
  function:
    any: [kind: function_declaration, kind: function_expression, kind: arrow_function, kind: method_definition]
  async-call:
    any:
      - all:
          - has: {field: function, kind: identifier, pattern: $NAME}
          - inside:
              stopBy: end
              kind: program
              has: {any: [matches: async-definition, {kind: export_statement, has: {matches: async-definition}}]}
          - not:
              inside:
                stopBy: end
                matches: function
                has:
                  stopBy: end
                  any:
                    - {kind: required_parameter, has: {stopBy: end, pattern: $NAME}}
                    - {kind: variable_declarator, has: {field: name, pattern: $NAME}}
                    - {kind: function_declaration, has: {field: name, pattern: $NAME}}
      - all:
          - pattern: this.$NAME($$$)
          - inside:
              stopBy: {kind: class_body}
              kind: class_body
              has:
                kind: method_definition
                regex: '^((public|private|protected|override)\s+)*async\s+[\w#]'
                has: {field: name, pattern: $NAME}
  async-definition:
    any:
      - {kind: function_declaration, regex: ^async\b, has: {field: name, pattern: $NAME}}
      - kind: lexical_declaration
        has: {all: [has: {field: name, pattern: $NAME}, has: {field: value, regex: ^async\b}]}
