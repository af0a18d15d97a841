id: java-string-identity
language: java
message: Strings compared with == or !=
note: This compares identity, and equal strings are often different objects.
metadata:
  severity: high
  category: correctness
  fix: Use `equals`.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - has: {kind: string_literal}
---
id: java-empty-catch
language: java
message: Exception is caught and ignored
note: The failure passes without a trace.
metadata:
  severity: medium
  category: correctness
  fix: Handle or log it. If it cannot matter, name it `ignored` or say why in a comment.
  first_line: true
rule:
  kind: catch_clause
  all:
    - has: {field: body, regex: '^\{\s*\}$'}
    - has: {kind: catch_formal_parameter, not: {regex: '\s(_|ignore|expected|unused)\w*$'}}
---
id: java-exception-not-thrown
language: java
message: Exception is created but not thrown
note: The code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Put `throw` in front of it.
  first_line: true
rule:
  kind: object_creation_expression
  has: {field: type, regex: (Exception|Error)$}
  inside: {kind: expression_statement, not: {inside: {kind: switch_rule}}}
---
id: java-exit-from-finally
language: java
message: "`finally` overrides the result"
note: A `return` or `throw` here discards the block's own result and any exception in flight.
metadata:
  severity: medium
  category: correctness
  fix: Move it out of the `finally` block.
  first_line: true
rule:
  any: [kind: return_statement, kind: throw_statement]
  inside: {kind: block, inside: {kind: finally_clause}}
---
id: java-resource-not-closed
language: java
message: "`$NAME` is never closed"
note: Each call leaks a file or a connection, and buffered output may be lost.
metadata:
  severity: medium
  category: correctness
  fix: Open it in a try-with-resources statement.
  first_line: true
rule:
  kind: local_variable_declaration
  all:
    - has:
        kind: variable_declarator
        all:
          - has: {field: name, pattern: $NAME}
          - has:
              field: value
              any:
                - regex: '^(new \w+\()*new (File(InputStream|OutputStream|Reader|Writer)|RandomAccessFile)\('
                - kind: method_invocation
                  has: {field: object, regex: ^(DriverManager|dataSource|Files)$}
                  regex: '^\w+\.(getConnection|newBuffered(Reader|Writer)|new(In|Out)putStream)\('
    - not:
        precedes:
          stopBy: end
          has:
            stopBy: end
            any:
              - pattern: $NAME.close()
              - pattern: $NAME
                inside:
                  any:
                    - any: [kind: argument_list, kind: return_statement, kind: assignment_expression]
                    - any: [kind: resource, kind: method_reference]
---
id: java-null-dereference
language: java
message: "`$VALUE` is used when it is null"
note: The second half runs exactly when the value is missing.
metadata:
  severity: high
  category: correctness
  fix: Swap `&&` and `||`.
rule:
  any: [pattern: $VALUE == null && $USE, pattern: $VALUE != null || $USE]
constraints:
  USE:
    any: [matches: access, has: {nthChild: 1, matches: access}]
utils:
  access: {any: [kind: method_invocation, kind: field_access], has: {field: object, pattern: $VALUE}}
---
id: java-equals-null
language: java
message: "`equals(null)` is used as a test for null"
note: It is false for any object, and throws for null.
metadata:
  severity: high
  category: correctness
  fix: Write `== null`.
rule:
  pattern: $_.equals(null)
  not: {inside: {kind: argument_list}}
---
id: java-off-by-one
language: java
message: Loop runs past the end of `$LIST`
note: The last round reads one element past the end.
metadata:
  severity: high
  category: correctness
  fix: Use `<` in place of `<=`.
  first_line: true
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: ^<=$}
    - has: {field: left, pattern: $I}
    - has: {field: right, regex: '\.(length|size)(\(\))?$', has: {field: object, pattern: $LIST}}
  inside:
    kind: for_statement
    has:
      field: body
      has:
        stopBy: end
        any:
          - {kind: array_access, all: [has: {field: array, pattern: $LIST}, has: {field: index, pattern: $I}]}
          - pattern: $LIST.get($I)
          - pattern: $LIST.charAt($I)
      not: {regex: '(==|<) \w+\.(length|size)'}
---
id: java-identical-operands
language: java
message: Both sides are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
rule:
  any:
    - {pattern: $A.equals($A), not: {inside: {kind: argument_list}}}
    - kind: binary_expression
      all:
        - has: {field: operator, regex: '^(==|[<>]=?|&&|\|\||-)$'}
        - has: {field: left, pattern: $A, not: {regex: '\(|\+\+|--|^[\d.]+$'}}
        - has: {field: right, pattern: $A}
---
id: java-self-assignment
language: java
message: Value is assigned to itself
note: The statement changes nothing, and the field keeps its old value.
metadata:
  severity: high
  category: correctness
  fix: Write `this.` on the left, or correct the right side.
rule:
  kind: assignment_expression
  pattern: $A = $A
---
id: java-assignment-as-condition
language: java
message: Assignment used as a condition
note: This overwrites the variable, and the branch is always or never taken.
metadata:
  severity: high
  category: correctness
  fix: Compare with `==`, or test the variable itself.
rule:
  kind: assignment_expression
  has: {field: right, regex: ^(true|false)$}
  inside: {kind: parenthesized_expression, inside: {any: [kind: if_statement, kind: while_statement]}}
---
id: java-stray-semicolon
language: java
message: "`if` ends at a stray semicolon"
note: The block below it runs whatever the condition says.
metadata:
  severity: high
  category: correctness
  fix: Remove the semicolon.
  first_line: true
rule:
  kind: if_statement
  regex: \)\s*;$
  has: {field: consequence, regex: ^;$}
---
id: java-nan-comparison
language: java
message: Comparison with NaN
note: NaN is not equal to anything, itself included, so the result is always the same.
metadata:
  severity: high
  category: correctness
  fix: Use `Double.isNaN`.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - has: {kind: field_access, regex: ^(Double|Float)\.NaN$}
---
id: java-duplicate-condition
language: java
message: Condition repeats an earlier one
note: An earlier branch has the same condition, so this one never runs.
metadata:
  severity: medium
  category: correctness
  fix: Correct the condition, or remove the branch.
  first_line: true
rule:
  kind: if_statement
  has: {field: condition, pattern: $TEST}
  inside: {kind: if_statement, field: alternative, has: {field: condition, pattern: $TEST}}
---
id: java-discarded-result
language: java
message: Result of `$METHOD` is thrown away
note: The method returns a new value and leaves the original as it was.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result.
rule:
  pattern: $_.$METHOD($$$);
  not: {inside: {kind: switch_rule}}
constraints:
  METHOD: {regex: ^(trim|strip|toLowerCase|toUpperCase|substring|concat|(plus|minus)(Days|Hours|Minutes|Months|Years))$}
---
id: java-modified-while-iterating
language: java
message: "`$LIST` is changed inside its own loop"
note: The next round throws ConcurrentModificationException.
metadata:
  severity: high
  category: correctness
  fix: Use `removeIf`, or an explicit iterator.
rule:
  any: [pattern: $LIST.remove($_);, pattern: $LIST.add($_);]
  inside: {stopBy: {kind: lambda_expression}, kind: enhanced_for_statement, has: {field: value, pattern: $LIST}}
  not: {precedes: {stopBy: end, any: [kind: break_statement, kind: return_statement]}}
---
id: java-thread-not-started
language: java
message: "`run()` is called on a thread"
note: The work runs on the calling thread, and no new one starts.
metadata:
  severity: high
  category: correctness
  fix: Call `start()`.
rule:
  pattern: $THREAD.run()
  any:
    - regex: ^new Thread\(
    - inside:
        follows:
          stopBy: end
          kind: local_variable_declaration
          regex: ^(final )?Thread\s
          has: {has: {field: name, pattern: $THREAD}}
---
id: java-useless-lock
language: java
message: Lock is on a new object or a string
note: A new object excludes nobody, and a string literal is shared with unrelated code.
metadata:
  severity: high
  category: correctness
  fix: Lock on a `private final Object`.
  first_line: true
rule:
  kind: synchronized_statement
  has: {kind: parenthesized_expression, has: {any: [kind: object_creation_expression, kind: string_literal]}}
---
id: java-shared-date-format
language: java
message: SimpleDateFormat is shared between threads
note: It keeps state while it works, so concurrent calls corrupt each other's dates.
metadata:
  severity: medium
  category: correctness
  fix: Use `DateTimeFormatter`.
  first_line: true
rule:
  kind: field_declaration
  all:
    - has: {kind: modifiers, regex: \bstatic\b}
    - has: {has: {field: value, regex: ^new SimpleDateFormat\(}}
---
id: java-week-year
language: java
message: "`YYYY` is the week's year, not the date's"
note: Around New Year, dates come out a year wrong.
metadata:
  severity: high
  category: correctness
  fix: Write `yyyy`.
rule:
  kind: string_literal
  regex: YYYY[^w]*(MM|dd)|(MM|dd)[^w]*YYYY
  inside: {kind: argument_list, follows: {regex: SimpleDateFormat$|^ofPattern$}}
---
id: java-inexact-decimal
language: java
message: BigDecimal made from a double
note: The double is already inexact, so 0.1 becomes 0.1000000000000000055.
metadata:
  severity: medium
  category: correctness
  fix: Pass a string, or use `BigDecimal.valueOf`.
rule:
  pattern: new BigDecimal($NUMBER)
constraints:
  NUMBER: {kind: decimal_floating_point_literal, not: {regex: '\.(0*|5|25|75)[dD]?$'}}
---
id: java-equals-overloaded
language: java
message: "`equals` does not override Object's"
note: Collections call `equals(Object)`, and so still compare by identity.
metadata:
  severity: medium
  category: correctness
  fix: Take an `Object`, and override `hashCode` too.
  first_line: true
rule:
  kind: method_declaration
  regex: '^public boolean equals\((final )?\w+ \w+\)'
  not: {inside: {has: {kind: method_declaration, has: {field: parameters, regex: '^\([^,]*\bObject \w+\)$'}, regex: '\bequals\('}}}
---
id: java-object-identity
language: java
message: "`$LEFT` and `$RIGHT` are compared with == or !="
note: This compares identity, and equal strings or boxed numbers are often different objects.
metadata:
  severity: medium
  category: correctness
  fix: Use `Objects.equals`.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - has: {field: left, kind: identifier, pattern: $LEFT}
    - has: {field: right, kind: identifier, pattern: $RIGHT}
    - inside: {stopBy: end, follows: {stopBy: end, has: {matches: boxed, has: {field: name, pattern: $LEFT}}}}
    - inside: {stopBy: end, follows: {stopBy: end, has: {matches: boxed, has: {field: name, pattern: $RIGHT}}}}
    # Identity is a fair shortcut before a real comparison.
    - not: {inside: {stopBy: end, kind: method_declaration, regex: '\.(equals|compareTo|intern)\w*\('}}
    - not: {inside: {stopBy: end, kind: assert_statement}}
    - not:
        inside:
          inside:
            kind: if_statement
            has: {field: consequence, regex: '^\{?\s*return (true|0);'}
            precedes: {stopBy: end, kind: if_statement}
utils:
  boxed:
    any:
      - {kind: formal_parameter, has: {field: type, regex: ^(String|Integer|Long|Double)$}}
      - kind: variable_declarator
        inside: {kind: local_variable_declaration, has: {field: type, regex: ^(String|Integer|Long|Double)$}}
---
id: java-always-unequal
language: java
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
      - has: {field: operator, regex: '^!=$'}
      - has: {field: left, pattern: $VALUE, not: {regex: '\(|\+\+|--'}}
      - has:
          field: right
          any: [kind: decimal_integer_literal, kind: character_literal]
