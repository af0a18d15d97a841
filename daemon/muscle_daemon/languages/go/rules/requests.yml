id: go-path-traversal
language: go
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Use `os.OpenInRoot`, or check the name with `filepath.IsLocal`.
  aliases: gosec G304
rule:
  kind: call_expression
  any:
    - all:
        - has: {field: function, regex: ^((os|ioutil)\.(Open|OpenFile|Create|(Read|Write)File|Remove(All)?)|c\.File)$}
        - has: {field: arguments, has: {nthChild: 1, matches: path}}
    - all:
        - has: {field: function, regex: ^http\.ServeFile$}
        - has: {field: arguments, has: {nthChild: 3, matches: path}}
utils:
  path:
    not: {regex: \.Base\(}
    any:
      - regex: '\.(URL\.Query\(\)\.Get|FormValue|PathValue)\('
      - matches: tainted
      - {not: {matches: opaque}, has: {stopBy: {matches: opaque}, matches: tainted}}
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
                kind: short_var_declaration
                all:
                  - has: {field: left, has: {pattern: $NAME}}
                  - has: {field: right, has: {stopBy: {matches: opaque}, any: [matches: source, matches: copy]}}
  copy:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: check}
          not: {matches: check}
          follows:
            stopBy: {matches: check}
            kind: short_var_declaration
            all:
              - has: {field: left, has: {pattern: $FIRST}}
              - has: {field: right, has: {stopBy: {matches: opaque}, matches: source}}
  source:
    any:
      - kind: call_expression
        has: {field: function, regex: '\.(URL\.Query\(\)\.Get|(Post)?FormValue|PathValue)$|^c\.(Query|Param|PostForm)$'}
      - {kind: index_expression, regex: ^mux\.Vars\(}
  check:
    any:
      - kind: if_statement
        has: {any: [kind: call_expression, has: {kind: call_expression}, kind: short_var_declaration]}
      - {kind: assignment_statement, has: {field: left, regex: '^\w+$', not: {regex: ^err$}}}
  opaque:
    any:
      - any: [kind: index_expression, kind: selector_expression, kind: func_literal, kind: composite_literal]
      - kind: call_expression
        not: {has: {field: function, regex: '^((file)?path\.Join|fmt\.Sprintf|strings\.TrimSpace|string)$'}}
---
id: go-reflected-xss
language: go
message: Request data is sent back as HTML
note: Text from the request goes into the page unescaped, so a crafted link runs script in the visitor's browser.
metadata:
  severity: high
  category: security
  fix: Render it with `html/template`, or escape it with `html.EscapeString`.
  aliases: gosec G203
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^(fmt\.Fprint(f|ln)?|w\.Write|io\.WriteString|template\.HTML)$}
    - regex: ^[\w.]+\(w,|^w\.|^template
    - has:
        field: arguments
        not: {regex: Escape}
        any:
          - regex: '\.(URL\.Query\(\)\.Get|FormValue|PathValue)\('
          - all:
              - any: [regex: '<[a-z/]', follows: {regex: ^template}]
              - has: {stopBy: {matches: opaque}, matches: tainted}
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
                kind: short_var_declaration
                all:
                  - has: {field: left, has: {pattern: $NAME}}
                  - has: {field: right, has: {stopBy: {matches: opaque}, any: [matches: source, matches: copy]}}
  copy:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: check}
          not: {matches: check}
          follows:
            stopBy: {matches: check}
            kind: short_var_declaration
            all:
              - has: {field: left, has: {pattern: $FIRST}}
              - has: {field: right, has: {stopBy: {matches: opaque}, matches: source}}
  source:
    any:
      - kind: call_expression
        has: {field: function, regex: '\.(URL\.Query\(\)\.Get|(Post)?FormValue|PathValue)$|^c\.(Query|Param|PostForm)$'}
      - {kind: index_expression, regex: ^mux\.Vars\(}
  check:
    any:
      - kind: if_statement
        has: {any: [kind: call_expression, has: {kind: call_expression}, kind: short_var_declaration]}
      - {kind: assignment_statement, has: {field: left, regex: '^\w+$', not: {regex: ^err$}}}
  opaque:
    any:
      - any: [kind: index_expression, kind: selector_expression, kind: func_literal, kind: composite_literal]
      - kind: call_expression
        not: {has: {field: function, regex: '^((file)?path\.Join|fmt\.Sprintf|strings\.TrimSpace|string)$'}}
