id: go-nil-map-write
language: go
message: Write to a nil map
note: A map that was only declared is nil, and writing to it panics.
metadata:
  severity: high
  category: correctness
  fix: Create it with `make` first.
  aliases: staticcheck
rule:
  kind: index_expression
  all:
    - has: {field: operand, kind: identifier, pattern: $MAP}
    - inside:
        any:
          - {kind: expression_list, nthChild: 1, inside: {kind: assignment_statement}}
          - kind: inc_statement
    - inside:
        stopBy: end
        kind: statement_list
        has:
          kind: var_declaration
          has:
            kind: var_spec
            all: [has: {field: name, pattern: $MAP}, has: {field: type, kind: map_type}]
            not: {has: {kind: expression_list}}
        not:
          has:
            stopBy: end
            any:
              - {kind: assignment_statement, has: {field: left, has: {pattern: $MAP}}}
              - {kind: short_var_declaration, has: {field: left, has: {pattern: $MAP}}}
              - {kind: unary_expression, has: {pattern: $MAP}}
---
id: go-nil-dereference
language: go
message: "`$VALUE` is used when it is nil"
note: The second half runs exactly when the value is missing.
metadata:
  severity: high
  category: correctness
  fix: Swap `&&` and `||`.
  aliases: staticcheck govet
rule:
  any: [pattern: $VALUE == nil && $USE, pattern: $VALUE != nil || $USE]
constraints:
  USE:
    any: [matches: access, has: {nthChild: 1, matches: access}]
utils:
  access: {kind: selector_expression, has: {field: operand, pattern: $VALUE}}
---
id: go-off-by-one
language: go
message: Loop runs past the end of `$LIST`
note: The last round reads one element past the end.
metadata:
  severity: high
  category: correctness
  fix: Use `<` in place of `<=`, or `range`.
  first_line: true
rule:
  pattern: $I <= len($LIST)
  inside:
    kind: for_clause
    precedes:
      kind: block
      has: {stopBy: end, kind: index_expression, all: [has: {field: operand, pattern: $LIST}, has: {field: index, pattern: $I}]}
      not: {regex: '== len\(|< len\('}
---
id: go-identical-operands
language: go
message: Both sides of the operator are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: staticcheck gocritic
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^(==|[<>]=?|&&|\|\||-)$'}
    - has: {field: left, pattern: $A, not: {regex: '\(|<-|^[\d.]+$'}}
    - has: {field: right, pattern: $A}
---
id: go-self-assignment
language: go
message: Value is assigned to itself
note: The statement changes nothing. A field or another variable was probably meant.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: govet staticcheck
rule:
  pattern: $A = $A
---
id: go-duplicate-condition
language: go
message: Condition repeats an earlier one
note: An earlier branch has the same condition, so this one never runs.
metadata:
  severity: medium
  category: correctness
  fix: Correct the condition, or remove the branch.
  aliases: staticcheck
  first_line: true
rule:
  kind: if_statement
  has: {field: condition, pattern: $TEST}
  not: {has: {field: initializer, regex: .}}
  inside: {kind: if_statement, field: alternative, has: {field: condition, pattern: $TEST}}
---
id: go-nan-comparison
language: go
message: Comparison with NaN
note: NaN is not equal to anything, itself included, so the result is always the same.
metadata:
  severity: high
  category: correctness
  fix: Use `math.IsNaN`.
  aliases: staticcheck
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - has: {regex: ^math\.NaN\(\)$}
---
id: go-discarded-result
language: go
message: Result is thrown away
note: The function returns a new value and leaves its argument as it was.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result.
  aliases: staticcheck govet
  first_line: true
rule:
  kind: expression_statement
  regex: ^(append|fmt\.Sprintf?|(strings|bytes)\.(Trim\w*|Replace(All)?|To(Lower|Upper))|context\.WithValue)\(
  has: {kind: call_expression, has: {field: function, regex: '^[\w.]+$'}}
---
id: go-unreachable
language: go
message: Code after return
note: This statement can never run.
metadata:
  severity: medium
  category: correctness
  fix: Move it above the exit, or remove it.
  aliases: govet
  first_line: true
rule:
  any: [kind: expression_statement, kind: assignment_statement, kind: if_statement, kind: defer_statement, kind: return_statement]
  follows: {any: [kind: return_statement, kind: continue_statement]}
---
id: go-waitgroup-add-in-goroutine
language: go
message: WaitGroup.Add is called inside the goroutine
note: "`Wait` can return before the goroutine has started and been counted."
metadata:
  severity: high
  category: correctness
  fix: Call `Add` before the `go` statement.
  aliases: staticcheck govet
rule:
  kind: expression_statement
  regex: (?i)^[\w.]*(wg|group)\.Add\(
  nthChild: 1
  inside:
    inside: {kind: block, inside: {kind: func_literal, inside: {kind: call_expression, inside: {kind: go_statement}}}}
---
id: go-lock-copied
language: go
message: Lock or WaitGroup is passed by value
note: The function works on its own copy, so nothing is excluded or counted.
metadata:
  severity: high
  category: correctness
  fix: Pass a pointer.
  aliases: govet
  first_line: true
rule:
  kind: parameter_declaration
  has: {field: type, regex: ^sync\.(Mutex|RWMutex|WaitGroup|Once)$}
---
id: go-break-leaves-only-select
language: go
message: "`break` leaves the select, not the loop"
note: The loop goes round again after the channel has said to stop.
metadata:
  severity: medium
  category: correctness
  fix: Use `return`, or a labelled `break`.
  aliases: staticcheck
rule:
  kind: break_statement
  regex: ^break$
  inside:
    kind: statement_list
    inside:
      kind: communication_case
      inside: {kind: select_statement, inside: {inside: {kind: block, inside: {kind: for_statement, regex: '^for \{'}}}}
---
id: go-range-copy-modified
language: go
message: Assignment changes only a copy
note: "`range` copies each element, so the slice keeps its old value."
metadata:
  severity: medium
  category: correctness
  fix: Assign through the index.
  aliases: govet
  first_line: true
rule:
  kind: assignment_statement
  has: {field: left, has: {kind: identifier, pattern: $ITEM}}
  nthChild: {position: 1, reverse: true}
  inside:
    kind: statement_list
    inside:
      kind: block
      follows: {kind: range_clause, regex: ':= range', has: {field: left, has: {nthChild: 2, pattern: $ITEM}}}
---
id: go-time-layout
language: go
message: Time layout is not Go's
note: Go spells layouts with its reference date, so this is printed or parsed wrongly.
metadata:
  severity: high
  category: correctness
  fix: "Write `2006-01-02 15:04:05`."
  aliases: govet staticcheck
rule:
  kind: interpreted_string_literal
  regex: (?i)yyyy.mm|dd.mm.yy|hh:mm|2006-02-01|%Y
  nthChild: 1
  inside: {kind: argument_list, follows: {regex: \.Format$|^time\.Parse$}}
---
id: go-sleep-nanoseconds
language: go
message: Sleep is given a bare number
note: A duration counts nanoseconds, so this hardly waits.
metadata:
  severity: medium
  category: correctness
  fix: Multiply by a unit, such as `time.Second`.
  aliases: staticcheck
rule:
  kind: call_expression
  regex: ^time\.(Sleep|After)\(([2-9]|[1-9]\d{1,3})\)$
---
id: go-format-without-values
language: go
message: Format verb has no value
note: The output holds `%!s(MISSING)` or the verb itself.
metadata:
  severity: medium
  category: correctness
  fix: Pass a value for each verb, and use the function whose name ends in `f`.
  aliases: govet
rule:
  kind: call_expression
  any:
    - regex: '^(fmt\.(Printf|Sprintf|Errorf)|log\.(Printf|Fatalf))\("[^"%]*%[sdvwq][^"]*"\)$'
    - regex: '^(fmt\.(Println|Print)|log\.(Println|Fatal))\("[^"%]*%[sdvq][^"]*",'
---
id: go-deferred-elapsed-time
language: go
message: Elapsed time is measured too early
note: A deferred call's arguments are worked out at once, so the time is about zero.
metadata:
  severity: medium
  category: correctness
  fix: "Wrap the call: `defer func() { ... }()`."
  aliases: govet
rule:
  kind: defer_statement
  has: {has: {field: arguments, regex: 'time\.Since\(', not: {regex: 'func\('}}}
---
id: go-always-unequal
language: go
message: Condition is always true
note: No value equals both constants, so one of the two tests always passes.
metadata:
  severity: high
  category: correctness
  fix: Join the tests with `&&`.
  aliases: govet staticcheck
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^\|\|$'}
    - has: {field: left, all: [matches: unequal, has: {field: right, pattern: $FIRST}]}
    - has: {field: right, all: [matches: unequal, not: {has: {field: right, pattern: $FIRST}}]}
utils:
  unequal:
    kind: binary_expression
    all:
      - has: {field: operator, regex: '^!=$'}
      - has: {field: left, pattern: $VALUE, not: {regex: '\(|<-'}}
      - has:
          field: right
          any: [kind: interpreted_string_literal, kind: int_literal, kind: rune_literal, regex: ^http\.(Status|Method)]
