id: py-path-traversal
language: python
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Use `send_from_directory`, or keep only the base name.
rule:
  kind: call
  all:
    - has: {field: function, regex: ^(open|send_file|FileResponse|os\.(remove|unlink))$}
    - has: {field: arguments, has: {nthChild: 1, matches: from-request}}
utils:
  from-request:
    not: {regex: basename|secure_filename|safe_join}
    any:
      - regex: '\brequest\.(args|form|GET|POST)\b'
      - matches: tainted
      - has: {stopBy: end, matches: tainted}
  # A variable set from the request, and not tested or set again since.
  tainted:
    kind: identifier
    pattern: $NAME
    inside:
      stopBy: {kind: function_definition}
      follows:
        stopBy: {kind: if_statement}
        kind: expression_statement
        has:
          kind: assignment
          all:
            - has: {field: left, pattern: $NAME}
            - has: {field: right, regex: '^request\.(args|form|GET|POST)\b'}
        not: {precedes: {stopBy: end, has: {kind: assignment, has: {field: left, pattern: $NAME}}}}
---
id: py-template-injection
language: python
message: Request data becomes part of a template
note: A template can run code, so whoever writes part of one controls the server.
metadata:
  severity: high
  category: security
  fix: Pass the value to the template as a variable.
rule:
  kind: call
  all:
    - has: {field: function, regex: (^|\.)(render_template_string|Template)$}
    - has: {field: arguments, has: {nthChild: 1, matches: from-request}}
utils:
  from-request:
    not: {regex: basename|secure_filename|safe_join}
    any:
      - regex: '\brequest\.(args|form|GET|POST)\b'
      - matches: tainted
      - has: {stopBy: end, matches: tainted}
  # A variable set from the request, and not tested or set again since.
  tainted:
    kind: identifier
    pattern: $NAME
    inside:
      stopBy: {kind: function_definition}
      follows:
        stopBy: {kind: if_statement}
        kind: expression_statement
        has:
          kind: assignment
          all:
            - has: {field: left, pattern: $NAME}
            - has: {field: right, regex: '^request\.(args|form|GET|POST)\b'}
        not: {precedes: {stopBy: end, has: {kind: assignment, has: {field: left, pattern: $NAME}}}}
