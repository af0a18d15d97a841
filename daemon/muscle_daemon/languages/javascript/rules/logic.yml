id: js-nan-comparison
language: ts
message: Comparison with NaN
note: NaN is not equal to anything, itself included, so the result is always the same.
metadata:
  severity: high
  category: correctness
  fix: Use `Number.isNaN`.
  aliases: use-isnan
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]==?$'}
    - has: {regex: ^(Number\.)?NaN$}
---
id: js-assignment-as-condition
language: ts
message: Assignment used as a condition
note: This overwrites the variable, and the branch depends only on the assigned value.
metadata:
  severity: high
  category: correctness
  fix: Compare with `===`. If the assignment is meant, put it in a second pair of parentheses.
  aliases: no-cond-assign
rule:
  kind: assignment_expression
  inside: {kind: parenthesized_expression, inside: {kind: if_statement}}
  not: {has: {field: right, any: [kind: call_expression, kind: await_expression, kind: subscript_expression]}}
---
id: js-identical-operands
language: ts
message: Both sides of the operator are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: no-self-compare
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^(===?|[<>]=?|&&|\|\||-)$'}
    - has: {field: left, pattern: $A, not: {regex: '\(|\+\+|--|^[\d.]+$'}}
    - has: {field: right, pattern: $A}
---
id: js-self-assignment
language: ts
message: Value is assigned to itself
note: The statement changes nothing. A property or another variable was probably meant.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: no-self-assign
rule:
  pattern: $A = $A
constraints:
  A: {regex: '^(this\.)?\w+$'}
---
id: js-invalid-typeof
language: ts
message: "`typeof` never gives this value"
note: The comparison has the same result for every value.
metadata:
  severity: high
  category: correctness
  fix: Use one of the names that `typeof` returns, in quotes. Test arrays with `Array.isArray`.
  aliases: valid-typeof
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]==?$'}
    - has: {kind: unary_expression, regex: ^typeof\b}
    - has:
        any: [kind: string, kind: undefined, kind: "null"]
        not: {regex: '^.(undefined|object|boolean|number|string|function|symbol|bigint|unknown).$'}
---
id: js-duplicate-key
language: ts
message: Key `$KEY` appears twice in this object
note: Only the last value survives.
metadata:
  severity: medium
  category: correctness
  fix: Correct the key, or remove the entry that is not wanted.
  aliases: no-dupe-keys
  first_line: true
rule:
  kind: pair
  has: {field: key, pattern: $KEY, not: {kind: computed_property_name}}
  follows: {stopBy: end, kind: pair, has: {field: key, pattern: $KEY}}
---
id: js-duplicate-case
language: ts
message: Duplicate case
note: An earlier case has the same value, so this one is never chosen.
metadata:
  severity: medium
  category: correctness
  fix: Correct the value, or merge the two cases.
  aliases: no-duplicate-case
  first_line: true
rule:
  kind: switch_case
  has: {field: value, pattern: $VALUE}
  follows: {stopBy: end, kind: switch_case, has: {field: value, pattern: $VALUE}}
---
id: js-duplicate-condition
language: ts
message: Condition repeats an earlier one
note: An earlier branch has the same condition, so this one never runs.
metadata:
  severity: medium
  category: correctness
  fix: Correct the condition, or remove the branch.
  aliases: no-dupe-else-if
  first_line: true
rule:
  kind: if_statement
  all:
    - has: {field: condition, pattern: $TEST}
    - inside:
        kind: else_clause
        inside:
          stopBy: {not: {any: [kind: if_statement, kind: else_clause]}}
          kind: if_statement
          has: {field: condition, pattern: $TEST}
---
id: js-unreachable
language: ts
message: Code after return or throw
note: This statement can never run.
metadata:
  severity: medium
  category: correctness
  fix: Move it above the exit, or remove it. A value must start on the same line as its `return`.
  aliases: no-unreachable
  first_line: true
rule:
  any: [kind: expression_statement, kind: if_statement, kind: return_statement, kind: lexical_declaration]
  follows: {any: [kind: return_statement, kind: throw_statement, kind: continue_statement]}
  inside: {kind: statement_block}
---
id: js-const-reassigned
language: ts
message: Constant `$NAME` is assigned again
note: This throws a TypeError when it runs.
metadata:
  severity: high
  category: correctness
  fix: Declare it with `let`.
  aliases: no-const-assign
rule:
  any: [kind: assignment_expression, kind: augmented_assignment_expression, kind: update_expression]
  not: {regex: '^(await )?using\s'}
  all:
    - has: {nthChild: 1, kind: identifier, pattern: $NAME}
    - inside:
        stopBy: end
        has: {kind: lexical_declaration, regex: ^const, has: {has: {field: name, pattern: $NAME}}}
    - not:
        inside:
          stopBy: end
          has:
            any:
              - {kind: identifier, pattern: $NAME, inside: {any: [kind: arrow_function, kind: catch_clause, kind: for_in_statement]}}
              - any: [kind: formal_parameters, kind: variable_declaration, {kind: lexical_declaration, regex: ^let}]
                has: {stopBy: end, any: [kind: identifier, kind: shorthand_property_identifier_pattern], pattern: $NAME}
---
id: js-empty-catch
language: ts
message: Error is caught and ignored
note: Every failure in the block, bugs included, passes without a trace.
metadata:
  severity: low
  category: correctness
  fix: Handle or log the error, or say in a comment why it cannot matter.
  aliases: no-empty
  first_line: true
rule:
  kind: catch_clause
  has: {field: body, regex: '^\{\s*\}$'}
  all:
    - has: {field: parameter, not: {regex: ^(_|ignore)}}
---
id: js-exit-from-finally
language: ts
message: "`finally` overrides the result"
note: A `return` or `throw` here discards the block's own result and any error in flight.
metadata:
  severity: medium
  category: correctness
  fix: Move it out of the `finally` block.
  aliases: no-unsafe-finally
  first_line: true
rule:
  any: [kind: return_statement, kind: throw_statement]
  inside: {kind: statement_block, inside: {kind: finally_clause}}
---
id: js-error-not-thrown
language: ts
message: Error is created but not thrown
note: The code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Put `throw` in front of it.
  aliases: no-new
  first_line: true
rule:
  kind: new_expression
  has: {field: constructor, regex: (Error|Exception)$}
  inside: {kind: expression_statement}
---
id: js-negated-operand
language: ts
message: "`!` applies to the left side only"
note: The left side becomes true or false before it is tested, so the result is not the intended one.
metadata:
  severity: high
  category: correctness
  fix: Put the whole test in parentheses, as in `!(key in object)`.
  aliases: no-unsafe-negation
rule:
  kind: binary_expression
  any:
    - has: {field: operator, regex: ^(in|instanceof)$}
    - all: [has: {field: operator, regex: '^[=!]==$'}, has: {field: right, kind: string}]
  has: {field: left, kind: unary_expression, regex: '^!'}
---
id: js-map-parseint
language: ts
message: parseInt passed straight to map
note: "`map` passes the index as the radix, so `[\"10\", \"10\"]` becomes `[10, NaN]`."
metadata:
  severity: high
  category: correctness
  fix: Write `map((text) => parseInt(text, 10))`, or `map(Number)`.
rule:
  any: [pattern: $_.map(parseInt), pattern: $_.map(Number.parseInt)]
---
id: js-compared-with-literal
language: ts
message: Comparison with a new array or object
note: Objects compare by identity, and a literal is equal to nothing else.
metadata:
  severity: high
  category: correctness
  fix: Test the length or the keys instead.
  aliases: no-constant-binary-expression
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]==?$'}
    - has: {any: [kind: array, kind: object]}
---
id: js-constant-alternative
language: ts
message: Condition is always true
note: The string after `||` stands alone, and is true by itself.
metadata:
  severity: high
  category: correctness
  fix: Repeat the comparison, or use `["a", "b"].includes(value)`.
  aliases: no-constant-condition
rule:
  pattern: $LEFT || $RIGHT
  inside: {kind: parenthesized_expression, inside: {kind: if_statement}}
constraints:
  LEFT: {kind: binary_expression}
  RIGHT: {kind: string, regex: '...'}
---
id: js-indexof-as-condition
language: ts
message: Result of indexOf used as a condition
note: A missing item gives -1, which is true, and the first item gives 0, which is false.
metadata:
  severity: medium
  category: correctness
  fix: Use `includes`, or compare with -1.
rule:
  pattern: $_.$METHOD($$$)
  inside: {kind: parenthesized_expression, inside: {kind: if_statement}}
constraints:
  METHOD: {regex: ^(indexOf|findIndex)$}
---
id: js-off-by-one
language: ts
message: Loop runs past the end of `$LIST`
note: The last round reads one element past the end.
metadata:
  severity: high
  category: correctness
  fix: Use `<` in place of `<=`.
  first_line: true
rule:
  pattern: $I <= $LIST.length
  inside:
    kind: for_statement
    has: {field: body, has: {stopBy: end, pattern: "$LIST[$I]"}, not: {regex: '(==|<) [\w.]+\.length'}}
---
id: js-loop-direction
language: ts
message: Loop counts away from its end
note: The condition never becomes false, or is false from the start.
metadata:
  severity: high
  category: correctness
  fix: Count the other way, or turn the comparison round.
  aliases: for-direction
  first_line: true
rule:
  kind: for_statement
  any:
    - all:
        - has: {field: condition, any: [pattern: $I < $_, pattern: $I <= $_]}
        - has: {field: increment, any: [pattern: $I--, pattern: --$I]}
    - all:
        - has: {field: condition, any: [pattern: $I > $_, pattern: $I >= $_]}
        - has: {field: increment, any: [pattern: $I++, pattern: ++$I]}
---
id: js-null-dereference
language: ts
message: "`$VALUE` is used when it is missing"
note: The second half runs exactly when the value is missing.
metadata:
  severity: high
  category: correctness
  fix: Swap `&&` and `||`, or use `?.`.
rule:
  any:
    - pattern: $VALUE === null && $USE
    - pattern: $VALUE == null && $USE
    - pattern: $VALUE === undefined && $USE
    - pattern: "!$VALUE && $USE"
    - pattern: $VALUE !== null || $USE
    - pattern: $VALUE != null || $USE
constraints:
  USE:
    any: [matches: access, has: {nthChild: 1, matches: access}]
utils:
  access: {kind: member_expression, has: {field: object, pattern: $VALUE}, not: {has: {kind: optional_chain}}}
---
id: js-discarded-result
language: ts
message: Result of `$METHOD` is thrown away
note: The method returns a new value and leaves the original as it was.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result.
  first_line: true
rule:
  pattern: $_.$METHOD($$$)
  inside: {kind: expression_statement}
constraints:
  METHOD: {regex: ^(trim|trimStart|trimEnd|toLowerCase|toUpperCase|padStart|padEnd|substring|concat|toSorted|toFixed)$}
---
id: js-debugger
language: ts
message: "`debugger` left in the code"
note: The program stops here whenever developer tools are open.
metadata:
  severity: medium
  category: correctness
  fix: Remove the statement.
  aliases: no-debugger
rule:
  kind: debugger_statement
---
id: js-always-unequal
language: ts
message: Condition is always true
note: No value equals both constants, so one of the two tests always passes.
metadata:
  severity: high
  category: correctness
  fix: Join the tests with `&&`.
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
      - has: {field: operator, regex: '^!==?$'}
      - has: {field: left, pattern: $VALUE, not: {regex: '\(|\+\+|--'}}
      - has:
          field: right
          any: [kind: string, kind: number]
---
id: js-numbers-sorted-as-text
language: ts
message: Numbers are sorted as text
note: With no comparison, `sort` orders by spelling, so 10 comes before 9.
metadata:
  severity: medium
  category: correctness
  fix: Pass `(a, b) => a - b`.
  aliases: require-array-sort-compare
rule:
  kind: call_expression
  all:
    - has: {field: arguments, regex: ^\(\)$}
    - has: {field: function, regex: \.(sort|toSorted)$, has: {field: object, pattern: $LIST}}
    - any:
        - regex: \.map\(Number\)\s*\.[a-zS]+\(\)$
        - inside:
            stopBy: end
            follows:
              stopBy: end
              has:
                any: [kind: variable_declarator, kind: required_parameter]
                all:
                  - has: {nthChild: 1, pattern: $LIST}
                  - has: {regex: '^: number\[\]$|^\[[0-9, ]*[0-9]{2}[0-9, ]*\]$|\.map\(Number\)$'}
