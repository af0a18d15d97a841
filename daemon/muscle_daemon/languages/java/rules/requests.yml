id: java-path-traversal
language: java
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Resolve the path and check that it stays inside the folder, or keep only its base name.
rule:
  any: [kind: object_creation_expression, kind: method_invocation]
  all:
    - any:
        - has: {field: type, regex: ^File(InputStream|OutputStream|Reader|Writer)?$}
        - all: [has: {field: object, regex: ^Paths?$}, has: {field: name, regex: ^(get|of)$}]
    - has:
        field: arguments
        not: {regex: 'getName\(|new File\('}
        any: [regex: \.getParameter\(, has: {stopBy: {matches: opaque}, matches: tainted}]
    - not: {inside: {stopBy: end, kind: method_declaration, regex: '\.(startsWith|getFileName)\('}}
utils:
  # Request data, itself or through a variable that nothing has checked since.
  tainted:
    any:
      - matches: source
      - all:
          - {kind: identifier, pattern: $NAME}
          - inside:
              stopBy: {matches: check}
              not: {matches: check}
              any:
                - follows:
                    stopBy: {matches: check}
                    kind: local_variable_declaration
                    has:
                      all: [has: {field: name, pattern: $NAME}, has: {stopBy: {matches: opaque}, matches: source}]
                - not: {follows: {stopBy: end, matches: check}}
                  inside:
                    kind: block
                    follows:
                      stopBy: end
                      kind: formal_parameters
                      has: {regex: '^@(RequestParam|QueryParam)\b.*\bString ', has: {field: name, pattern: $NAME}}
  source: {kind: method_invocation, has: {field: name, regex: ^(getParameter|getOriginalFilename)$}}
  check:
    any:
      - kind: if_statement
        has: {field: condition, has: {stopBy: end, kind: method_invocation, not: {regex: '\.is(Empty|Blank)\(\)$'}}}
      - {kind: expression_statement, regex: '^(\w+ =|(assert|check|ensure|require|validate|verify))'}
  opaque:
    any:
      - any: [kind: object_creation_expression, kind: lambda_expression, kind: ternary_expression]
      - {kind: method_invocation, not: {regex: ^String\.format\(}}
---
id: java-reflected-xss
language: java
message: Request data is sent back as HTML
note: Text from the request goes into the page unescaped, so a crafted link runs script in the visitor's browser.
metadata:
  severity: high
  category: security
  fix: Escape the value for HTML, or render it through a template.
rule:
  kind: method_invocation
  all:
    - has: {field: name, regex: ^(print|println|printf|write|append)$}
    - has: {field: object, any: [regex: getWriter\(\)$, matches: writer]}
    - has:
        field: arguments
        any:
          - {regex: \.getParameter\(, not: {regex: (?i)escape|encode}}
          - has: {stopBy: {matches: opaque}, matches: tainted}
utils:
  writer:
    all:
      - {kind: identifier, pattern: $WRITER}
      - inside:
          stopBy: {kind: method_declaration}
          any: [follows: {stopBy: end, matches: declares-writer}, has: {matches: declares-writer}]
  declares-writer:
    any: [kind: local_variable_declaration, kind: resource_specification]
    has: {all: [has: {field: name, pattern: $WRITER}, has: {field: value, regex: getWriter\(\)$}]}
  # Request data, itself or through a variable that nothing has checked since.
  tainted:
    any:
      - matches: source
      - all:
          - {kind: identifier, pattern: $NAME}
          - inside:
              stopBy: {matches: check}
              not: {matches: check}
              any:
                - follows:
                    stopBy: {matches: check}
                    kind: local_variable_declaration
                    has:
                      all: [has: {field: name, pattern: $NAME}, has: {stopBy: {matches: opaque}, matches: source}]
                - not: {follows: {stopBy: end, matches: check}}
                  inside:
                    kind: block
                    follows:
                      stopBy: end
                      kind: formal_parameters
                      has: {regex: '^@(RequestParam|QueryParam)\b.*\bString ', has: {field: name, pattern: $NAME}}
  source: {kind: method_invocation, has: {field: name, regex: ^(getParameter|getOriginalFilename)$}}
  check:
    any:
      - kind: if_statement
        has: {field: condition, has: {stopBy: end, kind: method_invocation, not: {regex: '\.is(Empty|Blank)\(\)$'}}}
      - {kind: expression_statement, regex: '^(\w+ =|(assert|check|ensure|require|validate|verify))'}
  opaque:
    any:
      - any: [kind: object_creation_expression, kind: lambda_expression, kind: ternary_expression]
      - {kind: method_invocation, not: {regex: ^String\.format\(}}
---
id: java-eval
language: java
message: Request data is run as code
note: Whoever sends the request can run any code in the program.
metadata:
  severity: high
  category: security
  fix: Parse the input instead, or pass it to a fixed script as a variable.
rule:
  kind: method_invocation
  all:
    - has: {field: name, regex: ^(eval|parseExpression)$}
    - has:
        field: arguments
        has:
          nthChild: 1
          any: [matches: tainted, {not: {matches: opaque}, has: {stopBy: {matches: opaque}, matches: tainted}}]
utils:
  # Request data, itself or through a variable that nothing has checked since.
  tainted:
    any:
      - matches: source
      - all:
          - {kind: identifier, pattern: $NAME}
          - inside:
              stopBy: {matches: check}
              not: {matches: check}
              any:
                - follows:
                    stopBy: {matches: check}
                    kind: local_variable_declaration
                    has:
                      all: [has: {field: name, pattern: $NAME}, has: {stopBy: {matches: opaque}, matches: source}]
                - not: {follows: {stopBy: end, matches: check}}
                  inside:
                    kind: block
                    follows:
                      stopBy: end
                      kind: formal_parameters
                      has: {regex: '^@(RequestParam|QueryParam)\b.*\bString ', has: {field: name, pattern: $NAME}}
  source: {kind: method_invocation, has: {field: name, regex: ^(getParameter|getOriginalFilename)$}}
  check:
    any:
      - kind: if_statement
        has: {field: condition, has: {stopBy: end, kind: method_invocation, not: {regex: '\.is(Empty|Blank)\(\)$'}}}
      - {kind: expression_statement, regex: '^(\w+ =|(assert|check|ensure|require|validate|verify))'}
  opaque:
    any:
      - any: [kind: object_creation_expression, kind: lambda_expression, kind: ternary_expression]
      - {kind: method_invocation, not: {regex: ^String\.format\(}}
