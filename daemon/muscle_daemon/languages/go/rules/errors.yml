id: go-ignored-error
language: go
message: Error is ignored
note: When the call fails, the code carries on with a nil or zero value, or as if the work were done.
metadata:
  severity: medium
  category: correctness
  fix: Check the error.
  aliases: errcheck G104
rule:
  any:
    - any: [kind: short_var_declaration, kind: assignment_statement]
      all:
        - has: {field: left, regex: '^[^_]\w*, _$'}
        - has:
            field: right
            regex: ^(os\.(Open|OpenFile|Create|ReadFile|Stat)|(io|ioutil)\.(ReadAll|ReadFile)|http\.(Get|Post)|sql\.Open|net\.(Dial|Listen)|strconv\.(Atoi|ParseInt|ParseUint|ParseFloat)|(db|tx)\.(Query|Begin|Prepare)\w*)\(
    - kind: expression_statement
      regex: ^((json|xml|yaml)\.Unmarshal|(os|ioutil)\.(WriteFile|Rename|Mkdir|MkdirAll|Chdir)|json\.NewDecoder\(.*\)\.Decode|tx\.Commit|(db|tx)\.Exec\w*|rows\.Scan)\(
---
id: go-empty-error-branch
language: go
message: Error is checked, then nothing is done
note: The code carries on as if the call had worked.
metadata:
  severity: medium
  category: correctness
  fix: Return or log the error, or say in a comment why it cannot matter.
  aliases: staticcheck
  first_line: true
rule:
  kind: if_statement
  all:
    - has: {field: condition, regex: ^err != nil$}
    - has: {field: consequence, regex: '^\{\s*\}$'}
---
id: go-error-reported-as-success
language: go
message: Failure is returned as success
note: The error is dropped and the caller is told that all went well.
metadata:
  severity: medium
  category: correctness
  fix: Return the error, or say in a comment why it cannot matter.
  aliases: nilerr
rule:
  kind: block
  regex: '^\{\s*return (\w+, )?nil\s*\}$'
  inside:
    kind: if_statement
    field: consequence
    has: {field: condition, regex: ^err != nil$}
    not: {follows: {kind: comment}}
    inside:
      stopBy: {any: [kind: function_declaration, kind: method_declaration, kind: func_literal]}
      any: [kind: function_declaration, kind: method_declaration]
      has: {field: result, regex: '\berror\)?$'}
---
id: go-inverted-error-check
language: go
message: A nil error is returned where a failure was probably meant
note: The function leaves early on success, and carries on after a failure.
metadata:
  severity: high
  category: correctness
  fix: Test `err != nil`.
  aliases: nilerr
  first_line: true
rule:
  kind: if_statement
  all:
    - has: {field: condition, regex: ^err == nil$}
    - has: {field: consequence, regex: '^\{\s*return (nil, )?err\s*\}$'}
---
id: go-error-not-returned
language: go
message: Error is created but not returned
note: The code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Return it.
  aliases: govet
  first_line: true
rule:
  kind: expression_statement
  regex: ^(errors\.(New|Wrapf?)|fmt\.Errorf)\(
---
id: go-error-overwritten
language: go
message: Error is overwritten before it is checked
note: A failure of the previous call is lost.
metadata:
  severity: medium
  category: correctness
  fix: Check `err` after each call.
  aliases: staticcheck ineffassign
  first_line: true
rule:
  matches: sets-error
  not: {has: {field: right, regex: \berr\b}}
  follows: {matches: sets-error}
utils:
  sets-error:
    any: [kind: short_var_declaration, kind: assignment_statement]
    all:
      - has: {field: left, regex: (^|\s)err$}
      - has: {field: right, has: {kind: call_expression}}
---
id: go-defer-before-check
language: go
message: Close is deferred before the error is checked
note: When the call fails the value is nil, and closing it can panic.
metadata:
  severity: high
  category: correctness
  fix: Check the error first.
  aliases: staticcheck govet
rule:
  kind: defer_statement
  regex: ^defer [\w.]+\.Close\(\)$
  follows: {kind: short_var_declaration, has: {field: left, regex: ', err$'}}
  precedes: {kind: if_statement, regex: ^if err != nil}
---
id: go-missing-return-after-http-error
language: go
message: Handler carries on after http.Error
note: "`http.Error` only writes a response. The rest of the handler still runs."
metadata:
  severity: high
  category: correctness
  fix: Add `return` after it.
  first_line: true
rule:
  kind: if_statement
  has: {field: consequence, regex: '[\s{]http\.Error\([^\n]*\)\s*\}$'}
  not: {has: {field: alternative, regex: .}}
  precedes: {stopBy: end, regex: '^\w', not: {regex: ^return}}
