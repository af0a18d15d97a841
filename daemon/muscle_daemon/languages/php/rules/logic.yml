id: php-assignment-as-condition
language: php
message: Assignment used as a condition
note: This overwrites the variable, and the branch is always or never taken.
metadata:
  severity: high
  category: correctness
  fix: Compare with `===`.
  aliases: AssignmentInCondition DisallowMultipleAssignments
rule:
  kind: assignment_expression
  has: {field: right, any: [matches: constant, {kind: binary_expression, has: {field: left, matches: constant}, regex: '^[^=<>]*(&&|\|\|)'}]}
  matches: tested
utils:
  constant:
    any:
      - any: [kind: integer, kind: float, kind: string, kind: boolean, kind: 'null', kind: class_constant_access_expression]
      - {kind: encapsed_string, not: {regex: \$}}
  tested:
    inside:
      any:
        - kind: parenthesized_expression
          inside: {field: condition, any: [kind: if_statement, kind: else_if_clause, kind: while_statement]}
        - {kind: binary_expression, has: {field: operator, regex: '^(&&|\|\|)$'}, matches: tested}
---
id: php-position-as-boolean
language: php
message: A position is tested as if it were true or false
note: A match at the very start gives 0, which counts as false.
metadata:
  severity: medium
  category: correctness
  fix: Compare with `!== false`, or use `str_contains` or `in_array`.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '^\\?((mb_)?strr?i?pos|array_search)$'}
    # A separator or an extension follows something, and so does a part of a header or a document.
    - not: {has: {field: arguments, has: {nthChild: 2, regex: '^[''"](\.\w| |(\W|\\\w)+[''"]$)', not: {regex: '^.(\.\.|<)'}}}}
    - not: {has: {field: arguments, has: {nthChild: 1, regex: '(?i)REQUEST_URI|REFERER|agent|^\$(ua|file|contents|\w*rules)$|file_get_contents|.body.'}}}
    - any:
        - matches: tested
        - inside: {field: condition, kind: conditional_expression, has: {field: body, not: {regex: ^$}}}
        - inside: {kind: binary_expression, all: [has: {field: operator, regex: '^[=!]=$'}, has: {kind: boolean}]}
        - inside: {kind: binary_expression, all: [has: {field: operator, regex: '^[=!]==$'}, has: {kind: boolean, regex: (?i)true}]}
        - inside: {kind: binary_expression, all: [has: {field: operator, regex: '^>=$'}, has: {field: right, regex: ^0$}]}
utils:
  tested:
    inside:
      any:
        - kind: parenthesized_expression
          inside: {field: condition, any: [kind: if_statement, kind: else_if_clause, kind: while_statement]}
        - {kind: unary_op_expression, regex: ^!}
        - {kind: binary_expression, has: {field: operator, regex: '^(&&|\|\||and|or)$'}}
---
id: php-empty-catch
language: php
message: Any exception is caught and ignored
note: The failure passes without a trace.
metadata:
  severity: medium
  category: correctness
  fix: Handle or log it, or catch only the class that you expect. If it cannot matter, say why in a comment.
  aliases: EmptyStatement
  first_line: true
rule:
  kind: catch_clause
  all:
    - has: {field: body, regex: '^\{\s*\}$'}
    - has: {field: type, regex: '(^|[\\| ])(Throwable|Exception|Error|PDOException)\b'}
    - not: {has: {field: name, regex: '^\$(_|ignore|expected|unused)'}}
    - not: {inside: {stopBy: end, kind: method_declaration, has: {field: name, regex: ^__destruct$}}}
    - not: {inside: {has: {field: body, regex: '(?i)^\{\s*\S+(stop|close|rollback|disconnect|unlink)\([^;]*;\s*\}$'}}}
    # Code that only tries to read a value goes on with the one that it had.
    - not:
        inside:
          has:
            field: body
            any: [has: {has: {kind: assignment_expression}}, has: {kind: return_statement}]
            not: {regex: '(?i)\b(save|update|create|write|send|charge|exec|insert|commit|post|flush)'}
---
id: php-exception-not-thrown
language: php
message: Exception is created but not thrown
note: The code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Put `throw` in front of it.
  first_line: true
rule:
  kind: object_creation_expression
  has: {any: [kind: name, kind: qualified_name], regex: 'Exception$|^\\?(Type|Value)?Error$'}
  inside: {kind: expression_statement, not: {follows: {stopBy: end, regex: '^(\$this->|self::)expectException'}}}
---
id: php-catch-of-unknown-class
language: php
message: This `catch` names a class of the current namespace
note: Without a `use` or a backslash, the name is not PHP's own class, and the block never runs.
metadata:
  severity: high
  category: correctness
  fix: Put a backslash in front of the name, or import it.
  first_line: true
rule:
  kind: named_type
  all:
    - has: {kind: name, regex: '^(Exception|Throwable|PDOException|TypeError)$', pattern: $CLASS}
    - inside: {kind: type_list, inside: {kind: catch_clause}}
    - inside:
        stopBy: end
        kind: program
        all:
          - has: {kind: namespace_definition, regex: ;$}
          - not: {has: {kind: namespace_use_declaration, has: {stopBy: end, kind: name, pattern: $CLASS}}}
    # A library often has an `Exception` of its own in the same folder.
    - any:
        - not: {regex: ^Exception$}
        - inside: {stopBy: end, kind: program, has: {kind: namespace_definition, regex: '^namespace App\b'}}
---
id: php-exit-from-finally
language: php
message: "`finally` overrides the result"
note: A `return` here discards the block's own result and any exception in flight.
metadata:
  severity: medium
  category: correctness
  fix: Move it out of the `finally` block.
  first_line: true
rule:
  kind: return_statement
  inside: {kind: compound_statement, inside: {kind: finally_clause}}
---
id: php-redirect-without-exit
language: php
message: The script carries on after a redirect
note: "`header()` does not stop the script, so the code below still runs for a visitor who was turned away."
metadata:
  severity: high
  category: security
  fix: Add `exit;` or `return` after it.
  first_line: true
rule:
  kind: expression_statement
  regex: '(?i)^\\?(header\s*\(\s*[''"]location:|wp_(safe_)?redirect\s*\()'
  not: {precedes: {stopBy: end, not: {any: [kind: comment, regex: '^\}$']}}}
  inside:
    any: [matches: guard, {kind: compound_statement, inside: {matches: guard}}]
utils:
  guard:
    kind: if_statement
    has: {field: condition, regex: '(?i)!|empty|null|false'}
    all:
      - has: {field: condition, regex: '(?i)session|auth|log(ged)?_?in|admin|role|user|permi|token|can\b'}
      - not: {has: {field: alternative, not: {regex: ^$}}}
      - not: {inside: {kind: else_clause}}
      - precedes: {stopBy: end, regex: '^[\w$]', not: {kind: comment}}
      - not: {precedes: {regex: '^(exit|die|return)\b'}}
---
id: php-plus-joins-strings
language: php
message: Strings are joined with `+`
note: In PHP `+` only adds numbers, and throws a TypeError for text.
metadata:
  severity: high
  category: correctness
  fix: Join them with `.`.
rule:
  any: [kind: binary_expression, kind: augmented_assignment_expression]
  all:
    - has: {field: operator, regex: '^\+=?$'}
    - has: {any: [kind: string, kind: encapsed_string], not: {regex: '^.\s*[-+]?[\d.${]'}}
---
id: php-coalesce-precedence
language: php
message: "`??` applies to the whole expression on its left"
note: That expression is never null, so the default is never used.
metadata:
  severity: medium
  category: correctness
  fix: Put brackets around the value and its default.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^\?\?$'}
    - has: {field: left, kind: binary_expression, has: {field: operator, regex: '^([-+*/.]|[=!]==?|[<>]=?)$'}}
---
id: php-misplaced-bracket
language: php
message: The comparison is inside the call
note: The function is given true or false, in place of the value that it should measure.
metadata:
  severity: high
  category: correctness
  fix: Close the bracket before the comparison.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '^\\?(count|sizeof|(mb_)?strlen|is_(null|array|string|numeric))$'}
    - has: {field: arguments, has: {has: {kind: binary_expression, has: {field: operator, regex: '^([=!]==?|[<>]=?)$'}}}}
---
id: php-discarded-result
language: php
message: The function's result is thrown away
note: It returns a new value and leaves its argument as it was.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result.
rule:
  kind: function_call_expression
  inside: {kind: expression_statement}
  has:
    field: function
    regex: '^\\?([lr]?trim|(mb_)?(strto(lower|upper)|substr)|ucfirst|ucwords|str_i?replace|preg_replace|htmlspecialchars|htmlentities|strip_tags|addslashes|escapeshellarg|esc_(html|attr|url|sql)|sanitize_text_field|sprintf|round|intval|number_format|array_(merge|unique|values|keys|reverse|slice|diff|filter))$'
  # A fourth argument of a replacement receives its count, and a callback may have effects.
  not: {has: {field: arguments, any: [has: {nthChild: 4}, regex: '\bfunction\b']}}
---
id: php-in-place-result-used
language: php
message: The result of a function that works in place is used
note: It changes its argument, and returns true or a count in place of the array.
metadata:
  severity: high
  category: correctness
  fix: Call it on a line of its own, then use the array.
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '^\\?([uak]?r?sort|u[ak]sort|natsort|shuffle|array_(push|unshift|walk))$'}
    - has: {field: arguments, has: {nthChild: 1, has: {pattern: $LIST}}}
    - any:
        - inside: {kind: assignment_expression, has: {field: left, pattern: $LIST}}
        - inside: {kind: foreach_statement}
        - regex: '^\\?\w*(sort|shuffle)\('
          inside:
            any:
              - {kind: assignment_expression, has: {field: left, not: {regex: '(?i)ok|success|res|ret|status'}}}
              - kind: return_statement
                inside: {stopBy: {matches: function}, matches: function, not: {regex: '^[^{]*(&\s*\$|:\s*(bool|true))'}}
                has: {has: {field: arguments, not: {regex: '^\(\s*\$this'}}}
utils:
  function: {any: [kind: function_definition, kind: method_declaration, kind: anonymous_function]}
---
id: php-off-by-one
language: php
message: Loop runs past the end of the array
note: The last round reads one element past the end.
metadata:
  severity: high
  category: correctness
  fix: Use `<` in place of `<=`.
  first_line: true
rule:
  kind: for_statement
  all:
    - has:
        field: condition
        all:
          - has: {field: operator, regex: ^<=$}
          - has: {field: left, pattern: $I}
          - has: {field: right, regex: '^\\?(count|sizeof|strlen)\(', has: {field: arguments, has: {has: {pattern: $LIST}}}}
    - has: {field: initialize, regex: '=\s*0$'}
    - has:
        field: body
        has: {stopBy: end, kind: subscript_expression, all: [has: {nthChild: 1, pattern: $LIST}, has: {nthChild: 2, pattern: $I}]}
        not: {regex: 'isset|\?\?|(==|<) \\?(count|strlen)'}
---
id: php-null-dereference
language: php
message: A value is used when it is null
note: The second half runs exactly when the value is missing.
metadata:
  severity: high
  category: correctness
  fix: Swap `&&` and `||`.
rule:
  kind: binary_expression
  any:
    - all:
        - has: {field: operator, regex: ^(&&|and)$}
        - has: {field: left, any: [pattern: $VALUE === null, pattern: $VALUE == null, pattern: null === $VALUE, pattern: is_null($VALUE), pattern: '!$VALUE', pattern: '!isset($VALUE)']}
        - has: {field: right, matches: use}
    - all:
        - has: {field: operator, regex: '^(\|\||or)$'}
        - has: {field: left, any: [pattern: $VALUE !== null, pattern: $VALUE != null, pattern: null !== $VALUE, pattern: '!is_null($VALUE)', pattern: isset($VALUE)]}
        - has: {field: right, matches: use}
utils:
  use:
    any:
      - {any: [kind: member_call_expression, kind: member_access_expression], has: {field: object, pattern: $VALUE}}
      - any: [kind: binary_expression, kind: unary_op_expression, kind: member_call_expression, kind: member_access_expression]
        not: {regex: \?\?}
        has: {nthChild: 1, matches: use}
---
id: php-identical-operands
language: php
message: Both sides are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^(===?|[<>]=?|<=>|&&|\|\||-|\?\?)$'}
    - has: {field: left, pattern: $A, regex: \$, not: {regex: '\(|\+\+|--'}}
    - has: {field: right, pattern: $A}
---
id: php-self-assignment
language: php
message: Value is assigned to itself
note: The statement changes nothing, and the property keeps its old value.
metadata:
  severity: medium
  category: correctness
  fix: Write `$this->` on the left, or correct the right side.
rule:
  kind: assignment_expression
  all:
    - has: {field: left, pattern: $A, not: {regex: '\(|\+\+|--'}}
    - has: {field: right, pattern: $A}
---
id: php-always-true
language: php
message: Condition is always true
note: No value equals both constants, and a constant by itself is not compared with anything.
metadata:
  severity: high
  category: correctness
  fix: Use `in_array`, or compare the value with each constant and join `!==` tests with `&&`.
rule:
  kind: binary_expression
  has: {field: operator, regex: '^(\|\||or)$'}
  any:
    - all:
        - has: {field: left, all: [matches: unequal, has: {field: right, pattern: $FIRST}]}
        - has: {field: right, all: [matches: unequal, not: {has: {field: right, pattern: $FIRST}}]}
    - all:
        - has: {field: left, kind: binary_expression, has: {field: operator, regex: '^[=!]==?$'}}
        - has: {field: right, matches: constant, not: {regex: '^(0|..)$'}}
utils:
  constant: {any: [kind: integer, kind: string, {kind: encapsed_string, not: {regex: \$}}]}
  unequal:
    kind: binary_expression
    all:
      - has: {field: operator, regex: '^!==?$'}
      - has: {field: left, pattern: $VALUE, not: {regex: '\+\+|--'}}
      - has: {field: right, any: [matches: constant, kind: class_constant_access_expression]}
---
id: php-duplicate-condition
language: php
message: Condition repeats an earlier one
note: An earlier branch has the same condition, so this one never runs.
metadata:
  severity: medium
  category: correctness
  fix: Correct the condition, or remove the branch.
  first_line: true
rule:
  any:
    - any: [kind: else_if_clause, {kind: if_statement, inside: {kind: else_clause}}]
      all:
        - has: {field: condition, pattern: $TEST, not: {regex: '\+\+|--|[^=!<>]=[^=>]'}}
        - any:
            - {kind: else_if_clause, follows: {stopBy: end, any: [pattern: $TEST, has: {field: condition, pattern: $TEST}]}}
            - inside: {kind: else_clause, inside: {has: {field: condition, pattern: $TEST}}}
    - kind: case_statement
      all:
        - has: {field: value, pattern: $TEST}
        - follows: {stopBy: end, kind: case_statement, has: {field: value, pattern: $TEST}}
    - kind: match_conditional_expression
      all:
        - has: {nthChild: 1, pattern: $TEST}
        - follows: {stopBy: end, kind: match_conditional_expression, has: {nthChild: 1, pattern: $TEST}}
---
id: php-duplicate-key
language: php
message: Array key is given twice
note: The later value silently replaces the earlier one.
metadata:
  severity: medium
  category: correctness
  fix: Correct the key, or remove one of the entries.
  first_line: true
rule:
  kind: array_element_initializer
  all:
    # Comparing every pair of a long table would take too long.
    - not: {inside: {regex: '^([^,]*,){100}'}}
    - has: {nthChild: 1, any: [kind: string, kind: encapsed_string, kind: integer], pattern: $KEY, precedes: {regex: ^=>$}}
    - has: {nthChild: 2, pattern: $VALUE}
    - follows:
        stopBy: end
        kind: array_element_initializer
        has: {nthChild: 1, pattern: $KEY, precedes: {regex: ^=>$}}
        not: {has: {nthChild: 2, pattern: $VALUE}}
---
id: php-stray-semicolon
language: php
message: The statement ends at a stray semicolon
note: The block below it runs once, whatever the condition says.
metadata:
  severity: high
  category: correctness
  fix: Remove the semicolon.
  aliases: EmptyStatement EmptyPHPStatement
  first_line: true
rule:
  any: [kind: if_statement, kind: foreach_statement, kind: for_statement, kind: while_statement]
  regex: \)\s*;$
  all:
    - not: {has: {field: body, not: {kind: empty_statement}}}
    - not: {has: {regex: ^end}}
    - any: [kind: if_statement, precedes: {kind: compound_statement}]
---
id: php-unreachable-code
language: php
message: This code never runs
note: It comes straight after a `return` or a `throw`.
metadata:
  severity: medium
  category: correctness
  fix: Move it above that statement, or remove it.
  aliases: NonExecutableCode
  first_line: true
rule:
  any: [kind: expression_statement, kind: echo_statement, kind: if_statement, kind: foreach_statement]
  not: {regex: '^(exit|die|yield)\b|^echo '''';'}
  follows:
    stopBy: {not: {kind: comment}}
    any: [kind: return_statement, {kind: expression_statement, has: {kind: throw_expression}}]
  inside: {any: [kind: compound_statement, kind: case_statement]}
---
id: php-this-in-static-method
language: php
message: "`this` is used in a static method"
note: A static method has no object, so this throws an Error.
metadata:
  severity: high
  category: correctness
  fix: Use `self::`, or remove `static`.
  aliases: StaticThisUsage
rule:
  kind: variable_name
  regex: ^\$this$
  inside:
    stopBy: {any: [kind: method_declaration, kind: anonymous_function, kind: arrow_function]}
    kind: method_declaration
    has: {kind: static_modifier}
---
id: php-loop-reference-reused
language: php
message: The loop's variable is still a reference from an earlier loop
note: Each round overwrites the last element of the earlier array.
metadata:
  severity: high
  category: correctness
  fix: Call `unset` on the variable after the first loop.
  first_line: true
rule:
  kind: foreach_statement
  all:
    - has: {nthChild: 2, any: [{kind: variable_name, pattern: $ITEM}, {kind: pair, has: {nthChild: 2, kind: variable_name, pattern: $ITEM}}]}
    - follows:
        stopBy: {kind: unset_statement}
        kind: foreach_statement
        has: {nthChild: 2, any: [matches: reference, has: {matches: reference}]}
utils:
  reference: {kind: by_ref, has: {pattern: $ITEM}}
---
id: php-date-format
language: php
message: The date format has the wrong letter
note: In PHP `m` is the month, `i` is the minute, and each letter is a whole field.
metadata:
  severity: high
  category: correctness
  fix: Write it as in `Y-m-d H:i:s`.
rule:
  any: [kind: string, kind: encapsed_string]
  regex: '\b[HhGg]:m\b|\bY-i-d\b|(?i)\byyyy\b.*\b(mm|dd)\b|\b(mm|dd)\b.*\byyyy\b'
  inside:
    kind: argument
    inside:
      kind: arguments
      follows: {regex: '^\\?(date|gmdate|date_format|date_i18n|wp_date|createFromFormat|format)$'}
---
id: php-removed-function
language: php
message: This function was removed from PHP
note: On any supported version of PHP, the call throws an Error.
metadata:
  severity: medium
  category: correctness
  fix: Use its successor, such as PDO, `preg_match`, OpenSSL or a closure.
  aliases: DeprecatedFunctions RemovedFunctions
  first_line: true
rule:
  kind: function_call_expression
  has: {field: function, regex: '^\\?(mysql_(p?connect|query|select_db)|eregi?(_replace)?|create_function|mcrypt_(en|de)crypt|money_format)$'}
  not: {inside: {stopBy: end, kind: program, regex: 'function_exists|extension_loaded|PHP_VERSION|version_compare|use_mysqli'}}
---
id: php-debug-left
language: php
message: A debugging call was left in
note: It prints internal data and ends the request.
metadata:
  severity: medium
  category: correctness
  fix: Remove it.
  aliases: DevelopmentFunctions ForbiddenFunctions
  first_line: true
rule:
  kind: expression_statement
  any:
    - regex: ^\\?ddd?\(
    - {regex: '^\\?(var_dump|print_r)\(', precedes: {regex: '^(die|exit)(\(\))?;'}}
  not: {inside: {stopBy: end, any: [kind: function_definition, kind: method_declaration], has: {field: name, regex: (?i)^dd|dump|debug}}}
