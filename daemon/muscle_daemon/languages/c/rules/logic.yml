id: c-assignment-as-condition
language: cpp
message: Assignment used as a condition
note: This overwrites the variable, and tests the new value instead of comparing the two.
metadata:
  severity: high
  category: correctness
  fix: Compare with `==`. If the assignment is meant, put it in brackets of its own.
  aliases: bugprone-assignment-in-if-condition
rule:
  kind: assignment_expression
  all:
    - has: {field: operator, regex: ^=$}
    - has:
        field: right
        any:
          - any: [kind: number_literal, kind: char_literal, kind: 'true', kind: 'false', kind: 'null', kind: identifier, kind: qualified_identifier]
          - {kind: binary_expression, regex: '^[\w:''-]+ (&&|\|\|) '}
    - inside: {kind: condition_clause, field: value, not: {has: {stopBy: end, kind: ERROR}}}
---
id: c-comparison-assigned
language: cpp
message: "`$NAME` gets the result of the comparison, not of the call"
note: A comparison binds more tightly than `=`, so the variable is only ever 0 or 1.
metadata:
  severity: high
  category: correctness
  fix: Put brackets around the assignment, and compare that.
rule:
  kind: assignment_expression
  all:
    - has: {field: left, pattern: $NAME, not: {regex: '(?i)^(is|has|ok|found|done|fail|success|match|same|equal)'}}
    - has:
        field: right
        kind: binary_expression
        all:
          - has: {field: left, kind: call_expression}
          - has: {field: operator, regex: '^([=!]=|[<>]=?)$'}
          - has: {field: right, regex: '^(-?[01]|NULL|nullptr|EOF)$'}
    - any:
        - inside: {kind: condition_clause, field: value}
        - inside: {kind: parenthesized_expression, inside: {kind: condition_clause, field: value}}
---
id: c-operator-precedence
language: cpp
message: The comparison is made before the bits are masked
note: "`==`, `!=` and `!` bind more tightly than `&`, so the mask is applied to a 0 or a 1."
metadata:
  severity: high
  category: correctness
  fix: Put brackets around the `&` and its operands.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[&|^]$'}
    - any:
        - all:
            - has: {field: right, kind: binary_expression, has: {field: operator, regex: '^[=!]=$'}}
            # A name in brackets may be a cast, and the `&` after it an address.
            - has: {field: left, not: {any: [kind: binary_expression, kind: parenthesized_expression]}}
        - all:
            - has: {field: operator, regex: ^&$}
            - has: {field: left, kind: unary_expression, regex: '^![^!]'}
            - has: {field: right, regex: '^([A-Z][A-Z\d_]+|0x\w+)$'}
    - not: {has: {stopBy: end, kind: ERROR}}
    - inside: {stopBy: end, any: [kind: condition_clause, kind: return_statement, kind: conditional_expression]}
---
id: c-string-identity
language: cpp
message: "`$TEXT` is compared with a string by its address"
note: "`==` compares pointers, so equal text in two places is not equal."
metadata:
  severity: high
  category: correctness
  fix: Use `strcmp`.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - has: {kind: string_literal}
    - has:
        all:
          - {pattern: $TEXT, any: [kind: identifier, kind: field_expression, kind: subscript_expression, kind: call_expression]}
          - any:
              - regex: '^(std::)?getenv\(|\.(c_str|what)\(\)$'
              - {regex: '^argv\[[^\]]*\]$', inside: {stopBy: end, kind: function_definition, regex: '^[^{]*char[ *]+(const )?argv'}}
              - all:
                  - {kind: identifier, pattern: $NAME}
                  - inside:
                      stopBy: end
                      kind: function_definition
                      all: [has: {stopBy: end, matches: characters}, not: {has: {stopBy: end, matches: object}}]
              - all:
                  - {kind: field_expression, has: {field: field, pattern: $NAME}}
                  - inside:
                      stopBy: end
                      kind: translation_unit
                      not: {regex: 'std::|\bstring\b[^.]|#include "[^"]*\.h(pp|h)"'}
                      has: {stopBy: {kind: compound_statement}, matches: characters}
utils:
  declaring: {any: [kind: declaration, kind: parameter_declaration, kind: field_declaration]}
  named:
    any: [kind: pointer_declarator, kind: array_declarator]
    has: {field: declarator, pattern: $NAME}
  characters:
    matches: declaring
    all: [has: {field: type, regex: ^char$}, has: {any: [matches: named, has: {field: declarator, matches: named}]}]
  object:
    any: [matches: declaring, kind: for_range_loop]
    all: [has: {field: type, not: {regex: ^char$}}, has: {field: declarator, any: [pattern: $NAME, has: {nthChild: 1, pattern: $NAME}]}]
---
id: c-stray-semicolon
language: cpp
message: Statement ends at a stray semicolon
note: The block below it runs exactly once, whatever the condition says.
metadata:
  severity: high
  category: correctness
  fix: Remove the semicolon.
  aliases: bugprone-suspicious-semicolon
  first_line: true
rule:
  regex: '\) ?;$'
  not: {any: [has: {stopBy: end, kind: ERROR}, inside: {kind: ERROR}, follows: {kind: ERROR}]}
  any:
    - {kind: if_statement, has: {field: consequence, regex: ^;$}, not: {any: [has: {kind: else_clause}, precedes: {kind: comment, regex: '(?i)nothing|empty|ignore'}]}}
    - any: [kind: for_statement, kind: for_range_loop, kind: while_statement]
      has: {field: body, regex: ^;$}
      # A block that starts with a declaration may be there for its scope.
      precedes: {kind: compound_statement, not: {has: {nthChild: 1, kind: declaration}}}
      not: {follows: {kind: compound_statement}}
---
id: c-comparison-as-statement
language: cpp
message: Comparison has no effect
note: Its result is thrown away. An assignment was probably meant.
metadata:
  severity: high
  category: correctness
  fix: Write `=`.
rule:
  kind: expression_statement
  regex: '^[\w.>*\[\]-]+ == [^;]*;$'
  has: {kind: binary_expression, has: {field: operator, regex: ^==$}}
  inside: {kind: compound_statement, not: {any: [inside: {kind: parenthesized_expression}, has: {kind: ERROR}]}}
  follows: {regex: '[;{}]$|\*/$|^//'}
  not: {inside: {stopBy: end, any: [kind: argument_list, kind: ERROR, regex: '^[^{;]*\b(requires|concept)\b']}}
---
id: c-identical-operands
language: cpp
message: Both sides are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: misc-redundant-expression
rule:
  any:
    - kind: binary_expression
      all:
        - has: {field: operator, regex: '^(==|[<>]=?|&&|\|\|)$'}
        - has: {field: left, pattern: $A, not: {regex: '\(|\+\+|--|^[\d.]+\w*$|^[A-Z_\d]+$'}}
        - has: {field: right, pattern: $A}
        # `x == x` is how C tests for NaN.
        - not: {regex: '^\w+ == \w+$'}
        - inside: {stopBy: end, any: [kind: condition_clause, kind: return_statement], not: {has: {stopBy: end, kind: ERROR}}}
    - kind: call_expression
      regex: '^(std::)?(strn?(case)?cmp|memcmp)\('
      has: {field: arguments, all: [has: {nthChild: 1, pattern: $A, not: {regex: '\(|\+\+|^"'}}, has: {nthChild: 2, pattern: $A}]}
---
id: c-self-assignment
language: cpp
message: "`$A` is assigned to itself"
note: The statement changes nothing, and the member keeps its old value.
metadata:
  severity: high
  category: correctness
  fix: Write `this->` on the left, or correct the right side.
  aliases: clang-diagnostic-self-assign
rule:
  kind: assignment_expression
  pattern: $A = $A
  inside: {kind: expression_statement}
  not: {regex: '\(|\+\+|--'}
  # In C, `unused = unused` keeps a compiler quiet about a parameter.
  any:
    - regex: ->|\.
    - inside: {stopBy: end, kind: field_declaration_list, has: {kind: field_declaration, has: {stopBy: end, kind: field_identifier, pattern: $A}}}
---
id: c-duplicate-condition
language: cpp
message: Condition repeats an earlier one
note: An earlier branch has the same condition, so this one never runs.
metadata:
  severity: medium
  category: correctness
  fix: Correct the condition, or remove the branch.
  first_line: true
rule:
  kind: if_statement
  all:
    - has: {field: condition, pattern: $TEST, not: {regex: '\+\+|--|[^=!<>]=[^=]'}}
    - any: [has: {field: condition, not: {regex: '\w\('}}, has: {field: condition, regex: '^\(!?str\w*cmp\('}]
    - inside:
        kind: else_clause
        inside:
          stopBy: {not: {any: [kind: if_statement, kind: else_clause]}}
          kind: if_statement
          all: [has: {field: condition, pattern: $TEST}, not: {regex: '#\s*(if|el)'}]
---
id: c-constant-condition
language: cpp
message: Condition is always true
note: No value equals both constants, a constant alone is true, and `a < x < b` compares a 0 or a 1 with `b`.
metadata:
  severity: high
  category: correctness
  fix: Compare the value with each constant, and join the tests with the right operator.
rule:
  kind: binary_expression
  inside: {stopBy: end, any: [kind: condition_clause, kind: return_statement], not: {has: {stopBy: end, kind: ERROR}}}
  any:
    - all:
        - has: {field: operator, regex: '^\|\|$'}
        - has: {field: left, all: [matches: unequal, has: {field: right, pattern: $FIRST}]}
        - has: {field: right, all: [matches: unequal, not: {has: {field: right, pattern: $FIRST}}]}
    - regex: '^[\w.>*\[\]-]+ == (''\\?.''|\d+) \|\| (''\\?.''|[1-9]\d*)$'
    - regex: '^\d+ <=? [a-z][\w.]* <=? ([2-9]|\d\d+)$'
utils:
  unequal:
    kind: binary_expression
    all:
      - has: {field: operator, regex: '^!=$'}
      - has: {field: left, pattern: $VALUE, not: {regex: '\(|\+\+|--'}}
      - has: {field: right, any: [kind: number_literal, kind: char_literal, kind: string_literal, regex: '^(\w+::)*[A-Z][A-Z\d_]+$']}
---
id: c-unsigned-below-zero
language: cpp
message: "`$NAME` is unsigned, and is tested for being negative"
note: It wraps around instead, so the loop never ends, or the error is never noticed.
metadata:
  severity: high
  category: correctness
  fix: Use a signed type such as `ssize_t`, or count down with `i-- > 0`.
rule:
  kind: binary_expression
  regex: '^\w+ (>=|<) 0$'
  all:
    - has: {field: left, pattern: $NAME}
    - any:
        - inside: {kind: for_statement, field: condition, has: {field: initializer, matches: unsigned}}
        - all:
            - any:
                - inside: {kind: for_statement, field: condition}
                - inside: {kind: condition_clause}
            - inside:
                stopBy: end
                kind: function_definition
                all:
                  - has: {field: body, has: {stopBy: end, matches: unsigned}}
                  - not: {has: {stopBy: end, any: [kind: declaration, kind: parameter_declaration], all: [matches: declares, not: {matches: unsigned}]}}
utils:
  declares: {has: {any: [{kind: identifier, pattern: $NAME}, {kind: init_declarator, has: {field: declarator, pattern: $NAME}}]}}
  unsigned:
    kind: declaration
    matches: declares
    regex: '^(const )?((std::)?(size_t|uint\d+_t)\b|unsigned\b|auto \w+ = [\w.]+\.(size|length)\(\)( - 1)?;)'
---
id: c-eof-in-char
language: cpp
message: "`$NAME` is a `char`, and is compared with EOF"
note: EOF does not fit in a `char`, so byte 255 ends the input early, or the input never ends.
metadata:
  severity: medium
  category: correctness
  fix: Declare it as `int`.
rule:
  kind: binary_expression
  regex: '[=!]= EOF$'
  all:
    - has:
        field: left
        any:
          - {kind: identifier, pattern: $NAME}
          - {regex: '= (std::)?(f?getc|getchar)\(', has: {kind: assignment_expression, has: {field: left, pattern: $NAME}}}
    - inside:
        stopBy: {kind: function_definition}
        inside: {kind: compound_statement}
        follows:
          stopBy: end
          kind: declaration
          regex: '^(unsigned |signed )?char '
          has: {any: [{kind: identifier, pattern: $NAME}, {kind: init_declarator, has: {field: declarator, pattern: $NAME}}]}
---
id: c-loop-until-eof
language: cpp
message: The loop tests for the end of the file before it reads
note: The flag is set only once a read has failed, so the last round works on stale data.
metadata:
  severity: medium
  category: correctness
  fix: Loop on the result of the read itself.
  first_line: true
rule:
  kind: while_statement
  all:
    - has: {field: condition, regex: '^\(!\s*(feof\([\w.>-]+\)|[\w.]+\.eof\(\))\)$'}
    - has:
        field: body
        has: {kind: expression_statement, regex: '^((std::)?(fgets|fscanf|fread|getline)\(|\w+ >> )'}
        not: {regex: 'eof\(|\bbreak\b|\.(fail|good|gcount)\(|\.empty\(\)|\bcontinue\b'}
---
id: c-missing-break
language: cpp
message: "`$NAME` is overwritten by the next case"
note: With no `break`, this case falls through, and its value is lost.
metadata:
  severity: high
  category: correctness
  fix: End the case with `break`.
  aliases: clang-diagnostic-implicit-fallthrough
rule:
  kind: expression_statement
  all:
    - inside: {kind: case_statement}
    - nthChild: {position: 1, reverse: true}
    - has: {kind: assignment_expression, pattern: $NAME = $_}
    - inside:
        kind: case_statement
        precedes:
          kind: case_statement
          has:
            kind: expression_statement
            follows: {regex: '^:$'}
            has: {kind: assignment_expression, all: [pattern: $NAME = $_, not: {has: {field: right, any: [pattern: $NAME, has: {stopBy: end, pattern: $NAME}]}}]}
    - not: {regex: \+\+|--}
---
id: c-macro-without-brackets
language: cpp
message: Macro does arithmetic with no brackets
note: It is pasted as text, so with `SQUARE(a + 1)` or `2 * SUM(a, b)` the operators bind the wrong way.
metadata:
  severity: medium
  category: correctness
  fix: Put brackets around each parameter and around the whole, or write a function.
  aliases: bugprone-macro-parentheses
  first_line: true
rule:
  kind: preproc_function_def
  all:
    - has: {field: parameters, regex: '^\([a-z](, ?[a-z])*\)$'}
    - has: {field: value, regex: '^([a-z]( ?[-+*/] ?([a-z]|[\d.]+))+|\([a-z]( ?[*/] ?([a-z]|[\d.]+))+\)|\([a-z]\) ?[-+] ?(\([a-z]\)|\d+))\s*$'}
---
id: c-integer-division
language: cpp
message: Whole numbers are divided before they become a fraction
note: The division drops the remainder first, so the floating-point result is rounded down.
metadata:
  severity: medium
  category: correctness
  fix: Cast one side to `double` before dividing.
  aliases: bugprone-integer-division
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: ^/$}
    - any:
        - inside: {kind: init_declarator, inside: {kind: declaration, has: {field: type, regex: ^(double|float)$}}}
        - inside: {kind: return_statement, inside: {stopBy: {any: [kind: function_definition, kind: lambda_expression]}, kind: function_definition, has: {field: type, regex: ^(double|float)$}}}
    - has: {field: left, any: [regex: '^\d+$', all: [pattern: $LEFT, inside: {stopBy: end, kind: function_definition, has: {stopBy: end, matches: whole, has: {any: [pattern: $LEFT, has: {field: declarator, pattern: $LEFT}]}}}]]}
    - has: {field: right, any: [regex: '^\w+\.size\(\)$', all: [pattern: $RIGHT, inside: {stopBy: end, kind: function_definition, has: {stopBy: end, matches: whole, has: {any: [pattern: $RIGHT, has: {field: declarator, pattern: $RIGHT}]}}}]]}
utils:
  whole:
    any: [kind: declaration, kind: parameter_declaration]
    has: {field: type, regex: '^(int|long|long long|unsigned( int)?|(std::)?(size_t|u?int\d+_t))$'}
