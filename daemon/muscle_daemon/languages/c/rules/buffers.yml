id: c-unbounded-read
language: cpp
message: Input is read with no limit on its length
note: Input that is longer than the buffer overwrites the memory after it.
metadata:
  severity: high
  category: security
  fix: Use `fgets`, or give the conversion a width, as in `%63s`.
  aliases: gets
rule:
  any:
    - {kind: call_expression, regex: '^(std::)?gets\([^,()]+\)$'}
    - kind: binary_expression
      regex: '^(std::)?cin >> \w+$'
      all:
        - has: {field: right, pattern: $BUFFER}
        - inside: {stopBy: end, kind: compound_statement, has: {kind: declaration, regex: '^char ', has: {kind: array_declarator, has: {pattern: $BUFFER}}}}
    - all:
        - kind: call_expression
        - has: {field: function, regex: '^(std::)?f?scanf$'}
        - has: {field: arguments, has: {matches: unbounded}}
    - all:
        - kind: call_expression
        - has: {field: function, regex: '^(std::)?sscanf$'}
        - has: {field: arguments, has: {matches: unbounded}}
        - has: {field: arguments, has: {nthChild: 1, pattern: $TEXT}}
        - inside:
            stopBy: end
            kind: function_definition
            not: {regex: 'strlen\('}
            has: {field: declarator, has: {stopBy: end, kind: pointer_declarator, has: {pattern: $TEXT}}}
utils:
  unbounded: {kind: string_literal, regex: '[^%]%[s\[]'}
---
id: c-unbounded-copy
language: cpp
message: Text of any length is copied into `$BUFFER`
note: The buffer has a fixed size, and nothing compares that with the length of the text.
metadata:
  severity: high
  category: security
  fix: Use `snprintf` with the size of the buffer.
  aliases: strcpy
rule:
  kind: call_expression
  all:
    - any:
        - has: {field: function, regex: '^(std::)?(strcpy|strcat|wcscpy|wcscat)$'}
        - all:
            - has: {field: function, regex: '^(std::)?sprintf$'}
            - has: {field: arguments, has: {nthChild: 2, regex: '%s'}}
    - has: {field: arguments, has: {nthChild: 1, pattern: $BUFFER, matches: fixed}}
    - has: {field: arguments, has: {matches: foreign, not: {nthChild: 1}}}
    - not: {inside: {stopBy: end, kind: function_definition, regex: '(strn?|wcs)len\w*\(|\.(size|length)\(\)'}}
utils:
  fixed:
    any:
      - all:
          - {kind: identifier, pattern: $ARRAY}
          - inside: {stopBy: end, follows: {stopBy: end, kind: declaration, has: {stopBy: end, matches: array}}}
      - all:
          - {kind: field_expression, has: {field: field, pattern: $ARRAY}}
          - inside: {stopBy: end, kind: translation_unit, has: {stopBy: {kind: compound_statement}, kind: field_declaration, has: {matches: array}}}
      - all:
          - {kind: identifier, pattern: $ARRAY}
          - inside: {stopBy: end, kind: field_declaration_list, has: {kind: field_declaration, has: {matches: array}}}
  array:
    kind: array_declarator
    all: [has: {field: declarator, pattern: $ARRAY}, has: {field: size, not: {regex: '^[01]$'}}]
    not: {inside: {kind: parameter_declaration}}
  # Text from the command line, the environment or a caller.
  foreign:
    any:
      - regex: '^(argv\[|(std::)?getenv\()'
      - all:
          - any: [{kind: identifier, pattern: $TEXT}, pattern: $TEXT.c_str()]
          - inside:
              stopBy: end
              kind: function_definition
              has:
                stopBy: end
                any:
                  - {kind: parameter_declaration, regex: '\bchar\b[^\[]*\*|string\b', has: {stopBy: end, kind: identifier, pattern: $TEXT}}
                  - {kind: init_declarator, regex: '= (argv\[|(std::)?getenv\()', has: {field: declarator, has: {pattern: $TEXT}}}
---
id: c-wrong-string-limit
language: cpp
message: The limit does not protect `$BUFFER`
note: It is the length of the source, or for `strncat` takes no account of what the buffer already holds.
metadata:
  severity: high
  category: security
  fix: Use `snprintf` with the size of the buffer.
rule:
  kind: call_expression
  regex: ^(strn|mem)
  any:
    - any: [pattern: 'strncat($BUFFER, $_, sizeof($BUFFER))', pattern: 'strncat($BUFFER, $_, sizeof $BUFFER)']
    - all:
        - any:
            - pattern: $COPY($BUFFER, $TEXT, strlen($TEXT))
            - pattern: $COPY($BUFFER, $TEXT, strlen($TEXT) + 1)
        - regex: ^(strncpy|strncat|memcpy)\([^,]*,\s*[a-z]
        - inside:
            stopBy: end
            kind: function_definition
            all:
              - has: {field: declarator, has: {stopBy: end, kind: pointer_declarator, has: {pattern: $TEXT}}}
              - has: {field: body, has: {kind: declaration, has: {stopBy: end, kind: array_declarator, has: {pattern: $BUFFER}}}}
              - not: {regex: '(?s)strn?len\(.*strn?len\('}
---
id: c-unterminated-string
language: cpp
message: "`$BUFFER` may be left with no terminator"
note: When the text fills the buffer, `strncpy` adds no zero, and whatever reads the string runs past its end.
metadata:
  severity: medium
  category: correctness
  fix: Use `snprintf`, or set the last byte to zero.
rule:
  kind: call_expression
  all:
    - any:
        - pattern: strncpy($BUFFER, $TEXT, sizeof($BUFFER))
        - pattern: strncpy($BUFFER, $TEXT, sizeof $BUFFER)
        - all:
            - pattern: strncpy($BUFFER, $TEXT, $SIZE)
            - inside: {stopBy: end, follows: {stopBy: end, kind: declaration, has: {kind: array_declarator, all: [has: {field: declarator, pattern: $BUFFER}, has: {field: size, pattern: $SIZE}]}}}
    - inside:
        stopBy: end
        kind: function_definition
        not:
          any:
            - regex: strn?len\(
            - has: {stopBy: end, kind: assignment_expression, has: {field: left, kind: subscript_expression, has: {pattern: $BUFFER}}}
    # A string in an array of the same size fits with its zero.
    - not:
        all:
          - inside: {stopBy: end, follows: {stopBy: end, kind: declaration, has: {stopBy: end, kind: array_declarator, all: [has: {field: declarator, pattern: $BUFFER}, has: {field: size, pattern: $ROOM}]}}}
          - inside: {stopBy: end, follows: {stopBy: end, kind: declaration, has: {stopBy: {kind: parameter_list}, kind: array_declarator, all: [has: {field: declarator, pattern: $TEXT}, has: {field: size, pattern: $ROOM}]}}}
constraints:
  TEXT: {regex: '^[a-z]'}
---
id: c-no-room-for-terminator
language: cpp
message: No room is allocated for the string's terminator
note: "`strlen` does not count the zero at the end, so the copy writes one byte past the block."
metadata:
  severity: high
  category: correctness
  fix: Allocate one byte more.
  aliases: bugprone-not-null-terminated-result
rule:
  all:
    - any:
        - {kind: call_expression, regex: '^[\w:]*(malloc|alloca)\(', has: {field: arguments, has: {nthChild: 1, matches: length}}}
        - {kind: call_expression, regex: '^[\w:]*calloc\(.*(\b1|sizeof ?\(char\))', has: {field: arguments, has: {matches: length}}}
        - {kind: new_expression, regex: ^new char, has: {kind: new_declarator, has: {matches: length}}}
    - inside:
        stopBy: {kind: compound_statement}
        any:
          - {kind: init_declarator, has: {field: declarator, has: {kind: identifier, pattern: $COPY}}}
          - {kind: assignment_expression, has: {field: left, pattern: $COPY}}
    - inside:
        stopBy: {kind: compound_statement}
        inside: {kind: compound_statement}
        precedes:
          stopBy: end
          has:
            stopBy: end
            any:
              - {kind: call_expression, regex: '^(std::)?(strcpy|strcat|sprintf)\(', has: {field: arguments, has: {nthChild: 1, pattern: $COPY}}}
              - {kind: assignment_expression, regex: '\[(\w*len\w*|n|strlen\(\w+\))\] = (0|''\\0'')$', has: {field: left, has: {pattern: $COPY}}}
utils:
  measured: {regex: '^((std::)?strlen\([\w.>*\[\]-]+( \+ 1)?\)|\w+\.(size|length)\(\))( \+ (std::)?strlen\([\w.>-]+\))*( \* sizeof ?\(char\))?$'}
  length:
    any:
      - matches: measured
      - all:
          - {kind: identifier, pattern: $LENGTH}
          - inside:
              stopBy: end
              kind: function_definition
              all:
                - has: {stopBy: end, kind: init_declarator, all: [has: {field: declarator, pattern: $LENGTH}, has: {field: value, matches: measured}]}
                - not: {has: {stopBy: end, any: [kind: assignment_expression, kind: update_expression], has: {nthChild: 1, pattern: $LENGTH}}}
---
id: c-sizeof-pointer
language: cpp
message: "`sizeof` measures the pointer `$POINTER`, not what it points to"
note: The result is the size of an address, whatever the size of the data. An array parameter is a pointer too.
metadata:
  severity: high
  category: correctness
  fix: Write `sizeof *pointer` for one element, or pass the length along with the pointer.
  aliases: bugprone-sizeof-expression
rule:
  kind: sizeof_expression
  all:
    - has:
        field: value
        any: [{kind: identifier, pattern: $POINTER}, {kind: parenthesized_expression, has: {kind: identifier, pattern: $POINTER}}]
    - any:
        - all:
            - any: [matches: beside-it, {inside: {kind: binary_expression, regex: '- 1$', matches: beside-it}}, matches: divided]
            - inside: {stopBy: end, kind: function_definition, all: [has: {stopBy: end, matches: pointer}, not: {has: {stopBy: end, matches: array}}]}
        - all:
            - inside: {stopBy: {kind: call_expression}, kind: call_expression, regex: '^[\w:]*(m|c|re)alloc\('}
            - inside:
                stopBy: {kind: compound_statement}
                any:
                  - {kind: init_declarator, has: {field: declarator, kind: pointer_declarator, has: {kind: identifier, pattern: $POINTER}}}
                  - {kind: assignment_expression, has: {field: left, pattern: $POINTER}}
            # An array of pointers has elements of that very size.
            - not: {inside: {stopBy: end, kind: function_definition, has: {stopBy: end, kind: pointer_declarator, regex: '^\*\s*\*', has: {has: {pattern: $POINTER}}}}}
utils:
  beside-it:
    inside:
      kind: argument_list
      has: {pattern: $POINTER}
      follows: {regex: '^(std::)?(mem(set|cpy|move|cmp)|strn(cpy|cat|cmp)|strl(cpy|cat)|v?snprintf|fgets|fread|fwrite|read|write|recv|send|(explicit_)?bzero|getcwd|strftime)$'}
  divided: {nthChild: 1, inside: {kind: binary_expression, regex: '/\s*sizeof'}}
  pointer:
    any:
      - {kind: pointer_declarator, has: {field: declarator, pattern: $POINTER}, not: {inside: {kind: pointer_declarator}}}
      - {kind: array_declarator, has: {field: declarator, pattern: $POINTER}, inside: {kind: parameter_declaration}}
  array: {kind: array_declarator, has: {field: declarator, pattern: $POINTER}, not: {inside: {kind: parameter_declaration}}}
---
id: c-allocation-in-bytes
language: cpp
message: "`$POINTER` is allocated in bytes, and used in elements"
note: Each element is larger than a byte, so the block is a fraction of what the loop fills.
metadata:
  severity: high
  category: correctness
  fix: Multiply the count by `sizeof *pointer`, or use `calloc`.
rule:
  kind: declaration
  regex: '^(unsigned )?(int|long|short|float|double|size_t|u?int(16|32|64)_t)\s*\*\s*\w+ = (\([\w *]+\)\s*)?malloc\(\w+\);'
  all:
    - has: {has: {kind: pointer_declarator, has: {kind: identifier, pattern: $POINTER}}}
    - has: {stopBy: end, kind: argument_list, has: {nthChild: 1, pattern: $COUNT}}
    - precedes:
        stopBy: end
        kind: for_statement
        all:
          - has: {field: condition, all: [has: {field: left, pattern: $I}, has: {field: right, pattern: $COUNT}]}
          - has: {stopBy: end, pattern: '$POINTER[$I]'}
---
id: c-off-by-one
language: cpp
message: Loop runs past the end of `$LIST`
note: The last round uses one element past the end.
metadata:
  severity: high
  category: correctness
  fix: Use `<` in place of `<=`.
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: ^<=$}
    - has: {field: left, kind: identifier, pattern: $I}
    - has: {field: right, pattern: $LIMIT}
    - inside:
        kind: for_statement
        field: condition
        has:
          field: body
          all:
            - has:
                stopBy: end
                all:
                  - any: [pattern: '$LIST[$I]', pattern: $LIST.at($I)]
                  - inside: {stopBy: end, kind: for_statement, matches: bounded-by-its-size}
            - not: {has: {stopBy: end, kind: binary_expression, regex: '^\w+ (==|<|!=|>=) ', has: {field: right, pattern: $LIMIT}}}
utils:
  bounded-by-its-size:
    any:
      - has:
          field: condition
          has:
            field: right
            pattern: $LIMIT
            any:
              - any: [pattern: $LIST.size(), {kind: cast_expression, has: {pattern: $LIST.size()}}, {regex: ^static_cast, has: {has: {pattern: $LIST.size()}}}, {kind: call_expression, regex: '^(std::size|ARRAY_(SIZE|LEN\w*))\(', has: {has: {pattern: $LIST}}}]
              - {regex: '^sizeof ?\(?\w+\)?( ?/ ?sizeof ?\(?[\w*\[\]]+\)?)?$', has: {stopBy: end, pattern: $LIST}}
          # A string has a terminator that may be read.
          not: {inside: {stopBy: end, kind: function_definition, has: {stopBy: end, any: [kind: parameter_declaration, kind: declaration], regex: '^(const )?(std::)?w?string\b', has: {stopBy: end, pattern: $LIST}}}}
      - inside: {stopBy: end, kind: compound_statement, has: {kind: declaration, matches: sized}}
      - inside: {stopBy: end, follows: {stopBy: end, kind: declaration, matches: sized}}
      # A structure holds an array and the number of its elements.
      - regex: '^for \([\w ]+= 0; \w+ <= \w+(->|\.)(count|size|length|len);'
        all:
          - has: {field: condition, has: {field: right, has: {field: argument, pattern: $OWNER}}}
          - has: {field: body, has: {stopBy: end, pattern: $LIST, kind: field_expression, regex: '(items|data|elements|entries|values)$', has: {field: argument, pattern: $OWNER}}}
      # By custom, an array parameter is followed by the number of its elements.
      - regex: '^for \([\w ]+= 0;'
        not: {regex: '\[\w+ - 1\]'}
        inside:
          stopBy: end
          kind: function_definition
          has:
            field: declarator
            has:
              stopBy: end
              kind: parameter_declaration
              regex: '\b(n|len|length|count|size|num\w*|\w+_(len|count))$'
              all:
                - has: {field: declarator, pattern: $LIMIT}
                - follows: {follows: {kind: parameter_declaration, not: {regex: char}, has: {field: declarator, has: {pattern: $LIST}}}}
  sized:
    has:
      stopBy: end
      any:
        - {kind: array_declarator, all: [has: {field: declarator, pattern: $LIST}, has: {field: size, pattern: $LIMIT}]}
        - kind: init_declarator
          all:
            - has: {field: declarator, has: {pattern: $LIST}}
            - has:
                stopBy: end
                any:
                  - any: [pattern: 'malloc($LIMIT * sizeof($_))', pattern: 'malloc(sizeof($_) * $LIMIT)', pattern: 'calloc($LIMIT, $_)']
                  - {kind: binary_expression, regex: '^\w+ \* sizeof', has: {field: left, pattern: $LIMIT}}
                  - {kind: binary_expression, regex: '^sizeof.* \* \w+$', has: {field: right, pattern: $LIMIT}}
                  - {kind: new_declarator, has: {pattern: $LIMIT}}
---
id: c-index-past-the-end
language: cpp
message: Index is one past the end of `$LIST`
note: The last element is at the size minus one. A read that fills a buffer leaves no place for a terminator.
metadata:
  severity: high
  category: correctness
  fix: Subtract one from the index, or from the number of bytes to read.
rule:
  kind: subscript_expression
  not: {inside: {any: [{kind: pointer_expression, regex: ^&}, kind: subscript_expression, kind: ERROR]}}
  any:
    - any: [pattern: '$LIST[sizeof($LIST)]', pattern: '$LIST[sizeof $LIST]', pattern: '$LIST[$LIST.size()]']
    - all:
        - inside: {kind: assignment_expression, field: left}
        - pattern: $LIST[$INDEX]
        - inside:
            stopBy: {kind: function_definition}
            inside: {kind: compound_statement}
            follows:
              stopBy: end
              any:
                - kind: declaration
                  has: {stopBy: end, kind: array_declarator, all: [has: {field: declarator, pattern: $LIST}, has: {field: size, pattern: $INDEX, regex: '^[A-Z\d_]+$'}]}
                - any: [kind: declaration, kind: expression_statement]
                  has: {all: [has: {nthChild: 1, pattern: $INDEX}, has: {nthChild: 2, matches: fills}]}
                  not: {precedes: {stopBy: end, regex: '(==|>=|<) *(\(\w+\) ?)?sizeof'}}
utils:
  fills:
    kind: call_expression
    regex: '^(read|recv|recvfrom|fread|readlink)\('
    has:
      field: arguments
      all: [has: {pattern: $LIST}, has: {any: [pattern: sizeof($LIST), pattern: sizeof $LIST]}]
---
id: c-memset-swapped
language: cpp
message: "`memset` is told to set zero bytes"
note: The value and the size are the wrong way round, so the memory stays as it was.
metadata:
  severity: high
  category: correctness
  fix: Pass the value second, and the size last.
  aliases: bugprone-suspicious-memset-usage
rule:
  kind: call_expression
  regex: '^(std::)?memset\('
  has: {field: arguments, all: [has: {nthChild: 3, regex: '^(0|''\\0'')$'}, has: {nthChild: 2, not: {regex: '^(0|''.*'')$'}}]}
---
id: c-unchecked-length
language: cpp
message: "`$LENGTH` bytes are copied into `$BUFFER`, whatever its size"
note: The buffer has a fixed size, and nothing compares the length with it.
metadata:
  severity: high
  category: security
  fix: Refuse or cut a length that is larger than the buffer.
rule:
  kind: call_expression
  regex: '^(std::)?(memcpy|memmove|strncpy)\('
  all:
    - has: {field: arguments, all: [has: {nthChild: 1, kind: identifier, pattern: $BUFFER}, has: {nthChild: 3, regex: '^[a-z]\w*((->|\.)\w+)?$', pattern: $LENGTH}]}
    - inside:
        stopBy: end
        kind: function_definition
        # A private function may rely on its callers.
        not: {regex: '^static\b'}
        all:
          - has: {field: body, has: {kind: declaration, has: {stopBy: end, kind: array_declarator, all: [has: {field: declarator, pattern: $BUFFER}, has: {field: size, regex: '^[A-Z\d_]+$'}]}}}
          - any:
              - has: {field: declarator, has: {stopBy: end, kind: parameter_declaration, has: {field: declarator, pattern: $LENGTH}}}
              - has: {stopBy: end, kind: field_expression, pattern: $LENGTH}
          - not:
              has:
                stopBy: end
                pattern: $LENGTH
                inside:
                  any:
                    - any: [kind: assignment_expression, kind: condition_clause]
                    - {kind: binary_expression, has: {field: operator, regex: '[<>]|=='}}
                    - {kind: argument_list, follows: {regex: '(?i)min|check|valid|assert'}}
---
id: c-format-needs-more
language: cpp
message: The format asks for more values than it is given
note: The call reads whatever is next on the stack, and with `%s` follows it as a pointer.
metadata:
  severity: high
  category: correctness
  fix: Pass a value for each conversion.
rule:
  kind: string_literal
  all:
    - any:
        - {regex: '^(([^%]|%%)*%[-+#\d.lhzj]*[diuxXscfgp]){1}', nthChild: {position: 1, reverse: true}}
        - {regex: '^(([^%]|%%)*%[-+#\d.lhzj]*[diuxXscfgp]){2}', nthChild: {position: 2, reverse: true}}
        - {regex: '^(([^%]|%%)*%[-+#\d.lhzj]*[diuxXscfgp]){3}', nthChild: {position: 3, reverse: true}}
        - {regex: '^(([^%]|%%)*%[-+#\d.lhzj]*[diuxXscfgp]){4}', nthChild: {position: 4, reverse: true}}
    - any:
        - {nthChild: 1, inside: {follows: {regex: '^(std::)?printf$'}}}
        - {nthChild: 2, inside: {follows: {regex: '^(std::)?(fprintf|sprintf|syslog)$'}}}
        - {nthChild: 3, inside: {follows: {regex: '^(std::)?snprintf$'}}}
    # A macro or a pack can stand for several values.
    - inside: {kind: argument_list, not: {any: [regex: '\n\s*#|\.\.\.[,)]', has: {stopBy: end, kind: ERROR}]}}
    - not: {precedes: {stopBy: end, regex: '^[A-Z_]{2}|^([A-Z]|\w*[A-Z_]{3}\w*)\('}}
---
id: c-allocates-a-pointer
language: cpp
message: "The block has the size of a pointer, not of a `$TYPE`"
note: Writing a whole element into it overwrites the memory after it.
metadata:
  severity: high
  category: correctness
  fix: Write `sizeof *pointer`.
rule:
  kind: declaration
  regex: '^(struct \w+|\w+_t|[A-Z]\w+) ?\* ?\w+ = (\([\w *]+\) ?)?[mc]alloc\([^;]*sizeof ?\([\w ]+\*\)'
  all:
    - has: {field: type, pattern: $TYPE}
    - has: {stopBy: end, kind: sizeof_expression, regex: '\*\)$', has: {has: {field: type, pattern: $TYPE}}}
    - not: {regex: \+}
