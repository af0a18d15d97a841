id: rust-path-traversal
language: rust
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Resolve the path and check that it stays inside the folder, or keep only its base name.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '(fs::(read|read_to_string|write|remove_file)|File::(open|create))$'}
    - has:
        field: arguments
        has: {nthChild: 1, matches: path}
utils:
  path:
    any:
      - matches: formatted
      - {kind: identifier, matches: extracted}
      - {kind: reference_expression, has: {matches: path}}
      - kind: call_expression
        all: [has: {field: function, regex: \.join$}, has: {field: arguments, has: {matches: path}}]
  # A parameter that an axum or actix extractor fills with text, and that nothing checks.
  extracted:
    all:
      - pattern: $NAME
      - inside:
          stopBy: {kind: function_item}
          kind: function_item
          has:
            field: parameters
            has:
              kind: parameter
              all:
                - has: {field: type, regex: '^(web::)?Path<String>'}
                - has: {field: pattern, any: [pattern: $NAME, has: {pattern: $NAME}]}
      - not:
          inside:
            stopBy: {kind: function_item}
            follows:
              stopBy: end
              any:
                - {kind: let_declaration, has: {field: pattern, pattern: $NAME}}
                - {kind: expression_statement, has: {stopBy: end, kind: identifier, pattern: $NAME}}
  formatted:
    kind: macro_invocation
    regex: ^format!
    has:
      kind: token_tree
      has: {kind: identifier, matches: extracted}
