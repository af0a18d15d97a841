id: js-reflected-xss
language: ts
message: Request data is sent back as HTML
note: Text from the request goes into the page unescaped, so a crafted link runs script in the visitor's browser.
metadata:
  severity: high
  category: security
  fix: Escape the value, render it through a template, or answer with JSON.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^res(ponse)?(\.status\(\d+\))?\.(send|write|end)$}
    - has:
        field: arguments
        has:
          any:
            - matches: joined
            - all:
                - {kind: identifier, pattern: $PAGE}
                - inside:
                    stopBy: end
                    follows:
                      stopBy: end
                      has: {all: [has: {field: name, pattern: $PAGE}, has: {field: value, matches: joined}]}
utils:
  joined:
    all:
      - any: [kind: template_string, {kind: binary_expression, has: {field: operator, regex: '^\+$'}}]
      - any:
          - has: {stopBy: {kind: arguments}, matches: source}
          - all: [regex: '<[a-zA-Z/]', has: {stopBy: {matches: opaque}, matches: tainted}]
  # Request data, itself or through up to two variables that nothing has checked since.
  tainted:
    any:
      - matches: source
      - all:
          - {kind: identifier, pattern: $NAME}
          - inside:
              stopBy: {matches: check}
              not: {matches: check}
              follows:
                stopBy: {matches: check}
                has:
                  kind: variable_declarator
                  all:
                    - has: {field: name, any: [pattern: $NAME, has: {pattern: $NAME}]}
                    - has: {stopBy: {matches: opaque}, any: [matches: source, matches: copy]}
  copy:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: check}
          not: {matches: check}
          follows:
            stopBy: {matches: check}
            has:
              kind: variable_declarator
              all:
                - has: {field: name, any: [pattern: $FIRST, has: {pattern: $FIRST}]}
                - has: {stopBy: {matches: opaque}, matches: source}
  source:
    any: [kind: member_expression, kind: subscript_expression]
    regex: ^(req|request|ctx|ctx\.request)\.(query|params|body)\b
  check:
    any:
      - {kind: if_statement, has: {field: condition, has: {stopBy: end, kind: call_expression}}}
      - {kind: expression_statement, has: {kind: assignment_expression, has: {field: left, kind: identifier}}}
      - {kind: expression_statement, regex: '^(await )?(assert|check|ensure|validate|verify)'}
  opaque:
    any:
      - any: [kind: member_expression, kind: subscript_expression, kind: ternary_expression, kind: object]
      - any: [kind: arrow_function, kind: function_expression, kind: new_expression]
      - {kind: binary_expression, not: {has: {field: operator, regex: '^(\+|\|\||\?\?)$'}}}
      - kind: call_expression
        not: {has: {field: function, regex: '^((path\.)?(join|resolve|normalize)|String|decodeURIComponent)$'}}
---
id: js-path-traversal
language: ts
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Resolve the path and check that it stays inside the folder, or keep only its base name.
rule:
  kind: call_expression
  all:
    - has:
        field: function
        any:
          - regex: (^|\.)((read|write|append)File(Sync)?|create(Read|Write)Stream|unlink(Sync)?|sendFile)$
          - regex: ^(res\.download|fs\.(promises\.)?(rm|readdir|open)(Sync)?)$
    - has:
        field: arguments
        not: {regex: 'basename|sanitiz|\broot\b'}
        has:
          nthChild: 1
          any:
            - regex: '\breq(uest)?\.(query|params|body)\b'
            - matches: tainted
            - {not: {matches: opaque}, has: {stopBy: {matches: opaque}, matches: tainted}}
utils:
  # Request data, itself or through up to two variables that nothing has checked since.
  tainted:
    any:
      - matches: source
      - all:
          - {kind: identifier, pattern: $NAME}
          - inside:
              stopBy: {matches: check}
              not: {matches: check}
              follows:
                stopBy: {matches: check}
                has:
                  kind: variable_declarator
                  all:
                    - has: {field: name, any: [pattern: $NAME, has: {pattern: $NAME}]}
                    - has: {stopBy: {matches: opaque}, any: [matches: source, matches: copy]}
  copy:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: check}
          not: {matches: check}
          follows:
            stopBy: {matches: check}
            has:
              kind: variable_declarator
              all:
                - has: {field: name, any: [pattern: $FIRST, has: {pattern: $FIRST}]}
                - has: {stopBy: {matches: opaque}, matches: source}
  source:
    any: [kind: member_expression, kind: subscript_expression]
    regex: ^(req|request|ctx|ctx\.request)\.(query|params|body)\b
  check:
    any:
      - {kind: if_statement, has: {field: condition, has: {stopBy: end, kind: call_expression}}}
      - {kind: expression_statement, has: {kind: assignment_expression, has: {field: left, kind: identifier}}}
      - {kind: expression_statement, regex: '^(await )?(assert|check|ensure|validate|verify)'}
  opaque:
    any:
      - any: [kind: member_expression, kind: subscript_expression, kind: ternary_expression, kind: object]
      - any: [kind: arrow_function, kind: function_expression, kind: new_expression]
      - {kind: binary_expression, not: {has: {field: operator, regex: '^(\+|\|\||\?\?)$'}}}
      - kind: call_expression
        not: {has: {field: function, regex: '^((path\.)?(join|resolve|normalize)|String|decodeURIComponent)$'}}
---
id: js-open-redirect
language: ts
message: Redirect to an address taken from the request
note: A link to this site can send its visitor on to any other, which helps phishing.
metadata:
  severity: medium
  category: security
  fix: Accept only paths on this site, or names from a fixed list.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: \.redirect$}
    - has: {field: arguments, has: {any: [matches: target, matches: copy]}}
utils:
  target:
    any:
      - {kind: member_expression, regex: ^req(uest)?\.(query|params|body)\b}
      - {kind: as_expression, has: {matches: target}}
      - {kind: binary_expression, all: [has: {field: operator, regex: '^(\|\||\?\?)$'}, has: {matches: target}]}
  copy:
    all:
      - {kind: identifier, pattern: $NAME}
      - inside:
          stopBy: {matches: check}
          not: {matches: check}
          follows:
            stopBy: {matches: check}
            has:
              all:
                - has: {field: name, any: [pattern: $NAME, has: {pattern: $NAME}]}
                - has: {field: value, matches: target}
  check:
    any:
      - {kind: if_statement, has: {field: condition, has: {stopBy: end, kind: call_expression}}}
      - {kind: expression_statement, has: {kind: assignment_expression, has: {field: left, kind: identifier}}}
      - {kind: expression_statement, regex: '^(await )?(assert|check|ensure|validate|verify)'}
