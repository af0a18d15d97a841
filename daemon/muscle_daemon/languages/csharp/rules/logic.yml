id: csharp-empty-catch
language: csharp
message: Every exception is caught and ignored
note: The failure passes without a trace.
metadata:
  severity: medium
  category: correctness
  fix: Handle or log it. If it cannot matter, say why in a comment.
  aliases: CA1031 RCS1075 S2486 S108
  first_line: true
rule:
  kind: catch_clause
  regex: '^catch\s*(\((System\.)?Exception( e| ex| exc| exception)?\))?\s*\{\s*\}$'
  not:
    any:
      - follows: {kind: comment}
      - precedes: {kind: comment}
      # Failing to tidy up is commonly ignored on purpose.
      - inside:
          any:
            - has: {field: body, regex: '^\{\s*(if \([^;]*\)\s*)?[\w.?]*(Dispose|Close|Cancel|Kill|Delete|Rollback|Abort|Shutdown)\w*\([^;]*;\s*\}$'}
            - precedes: {kind: comment}
---
id: csharp-rethrow-loses-trace
language: csharp
message: "`throw $NAME;` erases the stack trace"
note: The exception then seems to come from this line, and where it began is lost.
metadata:
  severity: medium
  category: correctness
  fix: Write a bare `throw;`.
  aliases: CA2200
rule:
  kind: throw_statement
  all:
    - has: {kind: identifier, pattern: $NAME}
    - inside:
        stopBy: {any: [kind: catch_clause, kind: lambda_expression]}
        kind: catch_clause
        has: {kind: catch_declaration, has: {field: name, pattern: $NAME}}
---
id: csharp-exception-not-thrown
language: csharp
message: Exception is created but not thrown
note: The code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Put `throw` in front of it.
  aliases: S3984
  first_line: true
rule:
  kind: object_creation_expression
  has: {field: type, regex: Exception$}
  inside: {kind: expression_statement, not: {any: [inside: {kind: ERROR}, follows: {kind: ERROR}]}}
---
id: csharp-throw-in-finally
language: csharp
message: "`finally` throws"
note: This discards any exception in flight, and with it the real cause.
metadata:
  severity: medium
  category: correctness
  fix: Move it out of the `finally` block.
  aliases: CA2219
  first_line: true
rule:
  kind: throw_statement
  inside: {kind: block, inside: {kind: finally_clause}}
---
id: csharp-not-disposed
language: csharp
message: "`$NAME` is never disposed"
note: Each call leaks a file or a connection, and buffered output may be lost.
metadata:
  severity: medium
  category: correctness
  fix: Declare it with `using`.
  aliases: CA2000
  first_line: true
rule:
  kind: local_declaration_statement
  all:
    - any:
        - regex: '^(var|[A-Z]\w+) \w+ = (new (FileStream|\w*(Sql|Sqlite|SQLite|sql|Db)Connection|TcpClient)\(|File\.(Open\w*|Create|CreateText|AppendText)\()'
        - regex: '^(FileStream|\w*(Sql|Sqlite|sql)Connection) \w+ = new\('
        # A reader around a stream that was passed in is not this method's to close.
        - regex: '^\w+ \w+ = new Stream(Reader|Writer)\(([$@]*"|\w*(?i:path|filename)\b|Path\.|File\.|new FileStream)'
        - regex: '^\w+ \w+ = new Stream(Reader|Writer)\('
          all:
            - has: {stopBy: end, kind: argument, nthChild: 1, has: {kind: identifier, pattern: $PATH}}
            - inside: {stopBy: end, has: {field: parameters, has: {regex: '^string ', has: {field: name, pattern: $PATH}}}}
    - has: {has: {kind: variable_declarator, has: {field: name, pattern: $NAME}}}
    - inside: {kind: block}
    - not:
        precedes:
          stopBy: end
          has:
            stopBy: end
            kind: identifier
            pattern: $NAME
            not:
              inside:
                any:
                  - {kind: member_access_expression, not: {regex: '\.(Close|Dispose|Configure)\w*$'}}
                  - {kind: argument, inside: {follows: {regex: 'Command$|\.(Des|S)erialize(Async)?(<.*>)?$|\.CopyTo(Async)?$'}}}
    - not: {precedes: {stopBy: end, regex: 'CommandBehavior\.CloseConnection'}}
---
id: csharp-disposed-too-soon
language: csharp
message: "`$NAME` is disposed before the caller can use it"
note: Leaving the `using` disposes it, while the returned object or unfinished task still needs it.
metadata:
  severity: high
  category: correctness
  fix: Await the task here, or leave disposing to the caller.
  first_line: true
rule:
  kind: return_statement
  all:
    - has:
        any:
          - {kind: identifier, pattern: $NAME}
          - kind: invocation_expression
            has: {field: function, kind: member_access_expression, regex: '^\w+\.\w+Async(<.*>)?$', has: {field: expression, pattern: $NAME}}
    - inside:
        stopBy: {any: [kind: lambda_expression, kind: local_function_statement, kind: method_declaration]}
        any:
          - {kind: using_statement, has: {matches: declares}}
          - has: {kind: local_declaration_statement, regex: '^(await )?using ', has: {matches: declares}}
utils:
  declares:
    kind: variable_declaration
    has: {has: {field: name, pattern: $NAME}}
    # These hold nothing that disposing takes away.
    not: {regex: 'Data(Table|Set)|StringWriter'}
---
id: csharp-null-dereference
language: csharp
message: "`$VALUE` is used when it is null"
note: This code runs exactly when the value is missing.
metadata:
  severity: high
  category: correctness
  fix: Correct the test, or leave the value alone in this branch.
  aliases: CS8602
  first_line: true
rule:
  any:
    - kind: binary_expression
      all:
        - any:
            - all: [has: {field: operator, regex: '^(&&|[&|])$'}, has: {field: left, matches: is-null}]
            - all: [has: {field: operator, regex: '^(\|\||[&|])$'}, has: {field: left, matches: is-set}]
        - has: {field: right, any: [matches: access, has: {stopBy: end, matches: access}], not: {regex: '[^=!<>]=[^=]|\b(out|ref) |\?'}}
    # The grammar reads all that follows `is` as the pattern.
    - kind: is_pattern_expression
      regex: '^[\w.]+ is (null &&|not null \|\|) [^|&?=]*([=!]=[^|&?]*)?$'
      all: [has: {field: expression, pattern: $VALUE}, has: {stopBy: end, matches: access}]
    - all:
        - any: [kind: expression_statement, kind: return_statement, kind: throw_statement]
        - any:
            - inside: {kind: if_statement, field: consequence, has: {field: condition, matches: is-null}}
            - nthChild: 1
              inside: {kind: block, inside: {kind: if_statement, field: consequence, has: {field: condition, matches: is-null}}}
        - has: {stopBy: {kind: lambda_expression}, matches: access}
        - not: {any: [regex: '\bnameof\(|\b(out|ref) ', has: {stopBy: end, kind: assignment_expression, has: {field: left, pattern: $VALUE}}]}
utils:
  is-null:
    any:
      - {kind: binary_expression, regex: '== null$', has: {field: left, pattern: $VALUE}}
      - {kind: is_pattern_expression, regex: '^[\w.]+ is null$', has: {field: expression, pattern: $VALUE}}
  is-set:
    any:
      - {kind: binary_expression, regex: '!= null$', has: {field: left, pattern: $VALUE}}
      - {kind: is_pattern_expression, regex: '^[\w.]+ is not null$', has: {field: expression, pattern: $VALUE}}
  access:
    any: [kind: member_access_expression, kind: element_access_expression]
    has: {field: expression, pattern: $VALUE}
    # A method may be an extension that accepts null, and a property may be named like its type.
    not: {regex: '\.(HasValue|GetValueOrDefault|Is\w*Null\w*|Should\w*)$|^[A-Z]\w*\.\w+$'}
---
id: csharp-default-dereferenced
language: csharp
message: A result that may be null is used with no check
note: "`FirstOrDefault` and `as` give null when nothing fits, and the member access then throws."
metadata:
  severity: medium
  category: correctness
  fix: Test for null, use `?.`, or use `First` or a cast, which say what went wrong.
  aliases: CS8602
rule:
  any:
    - kind: member_access_expression
      all:
        - has: {field: expression, matches: maybe}
        - has: {field: name, matches: of-an-object}
        - not: {inside: {stopBy: end, any: [kind: lambda_expression, kind: conditional_expression, {kind: if_statement, has: {field: condition, regex: '\bis\b|Any\(|Count|null'}}]}}
    - kind: member_access_expression
      all:
        - has: {field: expression, kind: identifier, pattern: $NAME}
        - has: {field: name, matches: of-an-object}
        - inside:
            stopBy: {any: [kind: block, kind: lambda_expression]}
            any: [kind: return_statement, kind: expression_statement, kind: local_declaration_statement]
            not: {regex: 'null|\?|default'}
            follows:
              kind: local_declaration_statement
              has: {has: {all: [has: {field: name, pattern: $NAME}, has: {any: [matches: maybe, {kind: await_expression, has: {matches: maybe}}], regex: OrDefault}]}}
utils:
  maybe:
    any:
      - {kind: invocation_expression, has: {field: function, regex: '\.(First|Single|Last)OrDefault(Async)?$'}, not: {regex: '\.Select\('}}
      - {kind: parenthesized_expression, has: {kind: as_expression, not: {regex: '^this '}}}
  # The default of a pair or a nullable is no null.
  of-an-object: {not: {regex: '^(Key|Value|HasValue|Item\d|Is\w+|Should\w*|To[A-Z]\w*|As[A-Z]\w*|GetValueOrDefault|Equals|ConfigureAwait|[a-z]\w*)$'}}
---
id: csharp-off-by-one
language: csharp
message: Index runs past the end of `$LIST`
note: The last element is at the length minus one, so this throws.
metadata:
  severity: high
  category: correctness
  fix: Use `<` in place of `<=`, or subtract one.
  first_line: true
rule:
  any:
    - kind: binary_expression
      all:
        - has: {field: operator, regex: ^<=$}
        - has: {field: left, pattern: $I}
        - has: {field: right, matches: length}
        - inside:
            kind: for_statement
            # Collections of COM count from one.
            not: {has: {field: initializer, regex: '= 1$'}}
            has: {field: body, has: {stopBy: end, matches: element}, not: {regex: '(==|<|!=|>=) [\w.]+\.(Length|Count)'}}
    - kind: variable_declarator
      all:
        - has: {field: name, pattern: $I}
        - has: {matches: length}
        - inside: {inside: {kind: for_statement, all: [has: {field: update, regex: --}, has: {field: condition, regex: '>= 0$'}, has: {field: body, has: {stopBy: end, matches: element}, not: {regex: '\.(Length|Count)'}}]}}
    - {kind: element_access_expression, pattern: '$LIST[$LIST.Length]'}
utils:
  length: {any: [pattern: $LIST.Length, pattern: $LIST.Count, pattern: $LIST.Count()]}
  element: {kind: element_access_expression, pattern: '$LIST[$I]'}
---
id: csharp-modified-while-iterating
language: csharp
message: "`$LIST` is changed inside its own loop"
note: The next round throws InvalidOperationException.
metadata:
  severity: high
  category: correctness
  fix: Use `RemoveAll`, or loop over a copy made with `ToList()`.
rule:
  kind: expression_statement
  all:
    - has: {kind: invocation_expression, has: {field: function, regex: '\.(Remove|RemoveAt|Add|Insert|Clear)$', has: {field: expression, pattern: $LIST}}}
    - inside: {stopBy: {kind: lambda_expression}, kind: foreach_statement, has: {field: right, any: [pattern: $LIST, pattern: $LIST.Where($_), pattern: $LIST.Keys, pattern: $LIST.Values]}}
    - not:
        any:
          - matches: then-leaves
          - inside: {stopBy: {kind: foreach_statement}, not: {kind: foreach_statement}, matches: then-leaves}
          # A dictionary allows removal as it is read, and a concurrent collection allows anything.
          - regex: '\.Remove\((\w+\.Key|key)\b'
          - {regex: \.Remove\(, inside: {stopBy: end, kind: foreach_statement, has: {field: right, regex: '\.(Keys|Values)$'}}}
          # So does a set, which another object's member may be.
          - all:
              - has: {has: {field: function, regex: '\.Remove$', has: {field: expression, kind: member_access_expression, not: {regex: ^this}, has: {field: name, pattern: $MEMBER}}}}
              - not: {inside: {stopBy: end, kind: compilation_unit, has: {stopBy: {kind: block}, kind: property_declaration, regex: '^[^{]*\bI?List<', has: {field: name, pattern: $MEMBER}}}}
          - inside: {stopBy: end, kind: compilation_unit, has: {stopBy: end, any: [kind: variable_declaration, kind: parameter, kind: property_declaration], regex: '^[^(]*(Concurrent|Immutable|HashSet<)', has: {stopBy: end, pattern: $LIST}}}
utils:
  then-leaves: {precedes: {stopBy: end, any: [kind: break_statement, kind: return_statement, kind: throw_statement, regex: ^yield break]}}
---
id: csharp-captured-loop-variable
language: csharp
message: Every deferred call shares the loop's `$I`
note: A `for` loop has one variable for all its rounds, so a lambda that runs later sees a later value.
metadata:
  severity: high
  category: correctness
  fix: Copy it to a variable inside the loop, and use that.
  first_line: true
rule:
  kind: lambda_expression
  all:
    - any:
        - inside: {kind: argument, inside: {follows: {regex: '^(Task\.Run|Task\.Factory\.StartNew|ThreadPool\.QueueUserWorkItem|Thread|[\w.]+\.(Add|Enqueue))$'}}}
        - inside: {kind: assignment_expression, any: [has: {field: operator, regex: '^\+=$'}, has: {field: left, kind: element_access_expression}]}
    - inside:
        stopBy: {kind: method_declaration}
        kind: for_statement
        all:
          - has: {field: initializer, has: {kind: variable_declarator, has: {field: name, pattern: $I}}}
          - has: {field: body, not: {regex: '\.(Wait\w*|Join|Result|GetResult)\b'}}
          - not: {has: {stopBy: {kind: lambda_expression}, kind: await_expression}}
    - has: {field: body, any: [pattern: $I, has: {stopBy: end, kind: identifier, pattern: $I}]}
    - not: {has: {stopBy: end, any: [{kind: implicit_parameter, pattern: $I}, {any: [kind: parameter, kind: variable_declarator], has: {field: name, pattern: $I}}]}}
---
id: csharp-identical-operands
language: csharp
message: Both sides are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: CS1718 S1764
rule:
  any:
    - {pattern: $A.Equals($A), not: {inside: {kind: argument}}}
    - kind: binary_expression
      all:
        - has: {field: operator, regex: '^(==|[<>]=?|&&|\|\||-)$'}
        - has: {field: left, pattern: $A, not: {regex: '\(|\+\+|--|^[\d.]+\w?$|^''.''$'}}
        - has: {field: right, pattern: $A}
---
id: csharp-self-assignment
language: csharp
message: "`$A` is assigned to itself"
note: The statement changes nothing, and the field keeps its old value.
metadata:
  severity: high
  category: correctness
  fix: Write `this.` on the left, or correct the right side.
  aliases: CS1717 CA2245
rule:
  kind: assignment_expression
  all:
    - has: {field: operator, regex: ^=$}
    - has: {field: left, pattern: $A, not: {regex: '\(|\+\+|--'}}
    - has: {field: right, pattern: $A}
    - inside: {kind: expression_statement, inside: {kind: block, not: {has: {stopBy: end, kind: ERROR}}}}
---
id: csharp-recursive-property
language: csharp
message: "Property `$NAME` calls itself"
note: Using it overflows the stack, which ends the process.
metadata:
  severity: high
  category: correctness
  fix: Use the backing field.
  aliases: CA2011
rule:
  all:
    - any:
        - {kind: return_statement, has: {kind: identifier, pattern: $NAME}, inside: {inside: {kind: accessor_declaration}}}
        - {kind: arrow_expression_clause, has: {kind: identifier, pattern: $NAME}}
        - {kind: assignment_expression, regex: '= value$', has: {field: left, any: [{kind: identifier, pattern: $NAME}, pattern: this.$NAME]}, not: {inside: {kind: initializer_expression}}}
    - inside:
        stopBy: end
        kind: property_declaration
        has: {field: name, pattern: $NAME}
        not: {has: {kind: explicit_interface_specifier}}
---
id: csharp-assignment-as-condition
language: csharp
message: Assignment used as a condition
note: This overwrites the variable, and the branch is always or never taken.
metadata:
  severity: high
  category: correctness
  fix: Compare with `==`, or test the variable itself.
  aliases: CS0665
rule:
  kind: assignment_expression
  regex: '^[\w.]+ = (true|false)$'
  inside: {any: [kind: if_statement, kind: while_statement], field: condition}
---
id: csharp-stray-semicolon
language: csharp
message: Statement ends at a stray semicolon
note: The block below it runs exactly once, whatever the condition says.
metadata:
  severity: high
  category: correctness
  fix: Remove the semicolon.
  aliases: CS0642
  first_line: true
rule:
  has: {kind: empty_statement}
  not: {has: {stopBy: end, kind: ERROR}}
  any:
    - {kind: if_statement, not: {has: {field: alternative, regex: .}}}
    - any: [kind: for_statement, kind: foreach_statement, kind: while_statement, kind: lock_statement]
      precedes: {kind: block}
---
id: csharp-nan-comparison
language: csharp
message: Comparison with NaN
note: NaN is not equal to anything, itself included, so the result is always the same.
metadata:
  severity: high
  category: correctness
  fix: Use `double.IsNaN`.
  aliases: CA2242
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - has: {kind: member_access_expression, regex: '^([dD]ouble|float|Single)\.NaN$'}
---
id: csharp-duplicate-condition
language: csharp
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
    - has: {field: condition, pattern: $TEST, not: {regex: '\+\+|--|Next|Read|Try'}}
    - inside: {kind: if_statement, field: alternative}
    - inside: {stopBy: {not: {kind: if_statement}}, kind: if_statement, has: {field: condition, pattern: $TEST}}
---
id: csharp-always-unequal
language: csharp
message: Condition is always true
note: No value equals both constants, so one of the two tests always passes. `is not A or B` means `(not A) or B`.
metadata:
  severity: high
  category: correctness
  fix: Join the tests with `&&`, or write `is not (A or B)`.
rule:
  any:
    - kind: binary_expression
      all:
        - has: {field: operator, regex: '^\|\|$'}
        - has: {field: left, all: [matches: unequal, has: {field: right, pattern: $FIRST}]}
        - has: {field: right, all: [matches: unequal, not: {has: {field: right, pattern: $FIRST}}]}
    - {kind: is_pattern_expression, regex: ' is not (null|\d+|"\w*"|\w+\.\w+) or (\d+|"\w*"|\w+\.\w+)$'}
utils:
  unequal:
    kind: binary_expression
    all:
      - has: {field: operator, regex: '^!=$'}
      - has: {field: left, pattern: $VALUE, not: {regex: '\(|\+\+|--'}}
      - has:
          field: right
          any: [kind: integer_literal, kind: character_literal, kind: string_literal, kind: null_literal, regex: '^[A-Z]\w*(Status|State|Type|Kind|Role|Mode|Code)\.[A-Z]\w*$']
---
id: csharp-discarded-result
language: csharp
message: Result of `$METHOD` is thrown away
note: The method returns a new value and leaves the original as it was.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result.
  aliases: CA1806
rule:
  kind: invocation_expression
  has:
    field: function
    kind: member_access_expression
    all:
      - inside: {inside: {kind: expression_statement}}
      - has: {field: name, pattern: $METHOD}
      - any:
          - has: {field: name, regex: '^(To(Lower|Upper)(Invariant)?|Substring|Pad(Left|Right)|Add(Days|Hours|Minutes|Seconds|Months|Years)|To(Universal|Local)Time)$'}
          - all:
              - has: {field: name, regex: '^(Trim(Start|End)?|Replace|Insert|Remove)$'}
              - has: {field: expression, kind: identifier, pattern: $NAME}
              - inside: {stopBy: end, kind: method_declaration, has: {stopBy: end, matches: text}}
          - all:
              - has: {field: name, regex: '^(OrderBy(Descending)?|Where|Distinct|Concat|Append)$'}
              - has: {field: expression, kind: identifier, pattern: $NAME, not: {regex: '(?i)sb$|builder'}}
              - inside: {stopBy: end, any: [{kind: method_declaration, has: {stopBy: end, matches: sequence}}, has: {kind: field_declaration, has: {matches: sequence}}]}
utils:
  named: {any: [has: {field: name, pattern: $NAME}, has: {kind: variable_declarator, has: {field: name, pattern: $NAME}}]}
  text: {any: [kind: parameter, kind: variable_declaration], regex: '^string\?? |^var \w+ = [$@]*"', matches: named}
  sequence: {any: [kind: parameter, kind: variable_declaration], regex: '^(var \w+ = new )?(I?List|IEnumerable|IQueryable|ICollection)<|^\w+\[\] ', matches: named}
---
id: csharp-missing-interpolation
language: csharp
message: A name is in braces, in a string that is not interpolated
note: With no dollar sign before the quote, the braces and the name appear as they are.
metadata:
  severity: medium
  category: correctness
  fix: Put a dollar sign before the opening quote.
rule:
  kind: string_literal
  regex: '\s\{[a-z]\w*\.[A-Z]\w*\}|\s\{[a-z]\w+\}'
  inside:
    kind: argument
    inside:
      not: {has: {nthChild: 2}}
      follows: {regex: '^Console\.(Error\.)?Write(Line)?$|Exception$'}
  not: {regex: '[/`''<]|\{\{'}
---
id: csharp-date-format
language: csharp
message: Date format mixes up its letters
note: "`mm` is minutes and `MM` the month, `hh` counts to twelve, and `YYYY` and `DD` are printed as they are."
metadata:
  severity: medium
  category: correctness
  fix: Write `yyyy-MM-dd HH:mm:ss`.
rule:
  regex: 'yy[-/.]?mm[-/.]?dd|dd[-/.]mm[-/.]yy|mm[-/.]dd[-/.]yy|(HH|hh):MM\b|YYYY[-/.]?MM|MM[-/.]DD|dd[ T]hh:mm(:ss)?"?$'
  any:
    - kind: interpolation_format_clause
    - {kind: string_literal, inside: {kind: argument, inside: {follows: {regex: '\.(ToString|(Try)?ParseExact)$'}}}}
---
id: csharp-integer-division
language: csharp
message: Whole numbers are divided before they become a fraction
note: The division drops the remainder first, so the result is rounded down.
metadata:
  severity: medium
  category: correctness
  fix: Cast one side to `double` or `decimal` before dividing.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: ^/$}
    - any:
        - matches: becomes-a-fraction
        - inside: {kind: binary_expression, regex: '\* 100(\.0)?$', matches: becomes-a-fraction}
        - inside: {kind: parenthesized_expression, inside: {kind: binary_expression, regex: '\* 100(\.0)?$', matches: becomes-a-fraction}}
    - has: {field: left, any: [regex: '^\d+$', all: [pattern: $LEFT, inside: {stopBy: end, kind: method_declaration, has: {stopBy: end, matches: whole, has: {any: [pattern: $LEFT, has: {field: name, pattern: $LEFT}]}}}]]}
    - has: {field: right, any: [regex: '^[\w.]+\.Count(\(\))?$|^100$', all: [pattern: $RIGHT, inside: {stopBy: end, kind: method_declaration, has: {stopBy: end, matches: whole, has: {any: [pattern: $RIGHT, has: {field: name, pattern: $RIGHT}]}}}]]}
utils:
  fraction: {regex: ^(double|float|decimal)$}
  becomes-a-fraction:
    any:
      - inside: {kind: variable_declarator, inside: {has: {field: type, matches: fraction}}}
      - inside:
          any: [kind: return_statement, kind: arrow_expression_clause]
          inside: {stopBy: {any: [kind: method_declaration, kind: lambda_expression, kind: local_function_statement]}, has: {field: returns, matches: fraction}}
  whole: {any: [kind: variable_declaration, kind: parameter], has: {field: type, regex: ^(int|long)$}}
---
id: csharp-empty-guid
language: csharp
message: "`new Guid()` is all zeros"
note: Every value made this way is the same, so it identifies nothing.
metadata:
  severity: medium
  category: correctness
  fix: Call `Guid.NewGuid()`, or write `Guid.Empty` if that is meant.
rule:
  kind: object_creation_expression
  regex: ^new Guid\(\)$
  not: {inside: {any: [kind: parameter, kind: binary_expression]}}
---
id: csharp-part-of-a-duration
language: csharp
message: One part of a duration is taken for the whole
note: "`Seconds` and `Minutes` go back to zero at 60, and `Hours` at 24, so a long duration looks short."
metadata:
  severity: high
  category: correctness
  fix: Use `TotalSeconds`, `TotalMinutes` or `TotalHours`.
rule:
  kind: member_access_expression
  regex: '(^\([\w.]+ - [\w.]+\)|\.Subtract\([\w.]+\)|\bElapsed)\.(Milliseconds|Seconds|Minutes|Hours)$'
  inside: {kind: binary_expression, has: {field: operator, regex: '^[<>]=?$'}, not: {regex: ' 0$'}}
