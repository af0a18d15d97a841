# These rules follow the statements of one block. `$HERE` is the reported statement, and is named so
# that the search can start from each earlier release, and ask what lies between the two.
id: c-use-after-free
language: cpp
message: "`$POINTER` is used after it is released"
note: The memory may already hold something else, so the result is garbage or a crash.
metadata:
  severity: high
  category: correctness
  fix: Release it after its last use, or save what is needed first.
  aliases: Malloc NewDelete
  first_line: true
rule:
  any:
    - all:
        - any: [kind: expression_statement, kind: return_statement, kind: declaration, kind: if_statement, kind: for_statement, kind: while_statement]
        - inside: {regex: '\b(free\(|fclose\(|delete\b)'}
        - pattern: $HERE
        - follows:
            stopBy: end
            all:
              - matches: release
              - precedes: {stopBy: end, all: [pattern: $HERE, has: {stopBy: end, matches: use}, any: [not: {matches: renews}, pattern: $POINTER = $POINTER->$_;]]}
              - not:
                  precedes:
                    stopBy: end
                    any: [matches: renews, matches: jumps, has: {stopBy: end, matches: use}]
                    precedes: {stopBy: end, pattern: $HERE}
        - not: {has: {stopBy: end, kind: ERROR}}
    # The loop steps on from the node that its body has released.
    - kind: for_statement
      all:
        - has: {field: update, pattern: $POINTER = $POINTER->$_}
        - has:
            field: body
            any: [matches: release, has: {all: [matches: release, not: {precedes: {stopBy: end, any: [matches: renews, matches: jumps]}}]}]
utils:
  release:
    kind: expression_statement
    regex: '^(std::)?(free|fclose|delete)\b'
    any: [pattern: free($POINTER);, {regex: '^std::free\(', has: {has: {field: arguments, has: {nthChild: 1, pattern: $POINTER}}}}, pattern: fclose($POINTER);, has: {kind: delete_expression, has: {nthChild: 1, pattern: $POINTER}}]
    not: {has: {stopBy: end, any: [kind: update_expression, kind: ERROR]}}
  use:
    not: {inside: {stopBy: end, kind: sizeof_expression}}
    any:
      - {kind: field_expression, regex: '->\s*\w+$', has: {field: argument, pattern: $POINTER}}
      - {kind: subscript_expression, has: {field: argument, pattern: $POINTER}}
      - {kind: pointer_expression, regex: '^\*', has: {field: argument, pattern: $POINTER}}
      - {kind: return_statement, has: {pattern: $POINTER}}
      - {regex: ^return$, precedes: {pattern: $POINTER}}
      - kind: argument_list
        has: {pattern: $POINTER}
        not: {regex: '%p'}
        follows: {regex: '^(std::)?(str[a-z]+|mem(cpy|move|set|cmp)|\w*printf|f?puts|fgets|fread|fwrite|fflush|ferror|fseek|ftell|atoi|syslog)$'}
  # The pointer, or something that it is reached through, may get a new value.
  renews:
    any:
      - has: {stopBy: end, kind: assignment_expression, has: {field: left, pattern: $POINTER}}
      - has: {stopBy: end, kind: pointer_expression, regex: ^&, has: {pattern: $POINTER}}
      - has: {stopBy: end, kind: call_expression, regex: '^[A-Z_]+\(', has: {has: {pattern: $POINTER}}}
      - all:
          - has: {stopBy: end, any: [kind: call_expression, kind: assignment_expression, kind: update_expression], not: {regex: '^(free|\w*printf|f?puts|str\w+|mem\w+)\('}}
          - follows: {stopBy: end, matches: release, has: {stopBy: end, pattern: $POINTER, not: {kind: identifier}}}
  jumps:
    any: [kind: return_statement, kind: break_statement, kind: continue_statement, kind: goto_statement, kind: labeled_statement, kind: preproc_call]
---
id: c-double-free
language: cpp
message: "`$POINTER` is released twice"
note: The second release corrupts the heap, or closes something that is now another's.
metadata:
  severity: high
  category: correctness
  fix: Release it once on each path, or set it to NULL after the first time.
  aliases: Malloc NewDelete
rule:
  all:
    - matches: release
    - pattern: $HERE
    - any:
        - matches: after-a-release
        - inside: {kind: compound_statement, inside: {kind: if_statement, matches: after-a-release}}
          not: {follows: {stopBy: end, matches: renews}}
        # An earlier branch releases it, and then carries on.
        - follows:
            stopBy: end
            kind: if_statement
            all:
              - has:
                  field: consequence
                  has: {matches: release}
                  not: {regex: '\b(return|goto|break|continue|throw|(?i:\w*(exit|abort|die|fatal|panic|jmp|fail|usage)\w*)\(|errx?\(|[A-Z_]{4,}\()'}
              - not: {any: [matches: renews, precedes: {stopBy: end, any: [matches: renews, matches: jumps], precedes: {stopBy: end, pattern: $HERE}}]}
utils:
  release:
    kind: expression_statement
    regex: '^(std::)?(free|fclose|delete)\b'
    any: [pattern: free($POINTER);, {regex: '^std::free\(', has: {has: {field: arguments, has: {nthChild: 1, pattern: $POINTER}}}}, pattern: fclose($POINTER);, has: {kind: delete_expression, has: {nthChild: 1, pattern: $POINTER}}]
    not: {has: {stopBy: end, any: [kind: update_expression, kind: ERROR]}}
  after-a-release:
    all:
      - pattern: $LATER
      - not: {matches: renews}
      - follows:
          stopBy: end
          all:
            - matches: release
            - not: {precedes: {stopBy: end, any: [matches: renews, matches: jumps], precedes: {stopBy: end, pattern: $LATER}}}
  renews:
    any:
      - has: {stopBy: end, kind: assignment_expression, has: {field: left, pattern: $POINTER}}
      - has: {stopBy: end, kind: pointer_expression, regex: ^&, has: {pattern: $POINTER}}
      - has: {stopBy: end, kind: call_expression, regex: '^[A-Z_]+\(', has: {has: {pattern: $POINTER}}}
      - all:
          - has: {stopBy: end, any: [kind: call_expression, kind: assignment_expression, kind: update_expression], not: {regex: '^(free|\w*printf|f?puts|str\w+|mem\w+)\('}}
          - follows: {stopBy: end, matches: release, has: {stopBy: end, pattern: $POINTER, not: {kind: identifier}}}
  jumps:
    any: [kind: return_statement, kind: break_statement, kind: continue_statement, kind: goto_statement, kind: labeled_statement, kind: preproc_call]
---
id: c-returns-local-address
language: cpp
message: The function returns the address of its local `$NAME`
note: The variable is gone once the function returns, so the caller reads memory that is used for other things.
metadata:
  severity: high
  category: correctness
  fix: Return a value or allocated memory, or let the caller pass a buffer.
  aliases: StackAddressEscape
rule:
  kind: return_statement
  not: {inside: {stopBy: end, kind: lambda_expression}}
  any:
    - all:
        - any: [pattern: return &$NAME;, pattern: return $NAME.c_str();, pattern: return $NAME.data();]
        - inside: {stopBy: {kind: function_definition}, has: {matches: local-value}}
        - inside: {stopBy: {kind: function_definition}, kind: function_definition, has: {field: declarator, kind: pointer_declarator}}
        - any: [regex: '&', inside: {stopBy: {kind: function_definition}, has: {matches: local-value, regex: '^(const )?(std::)?(w?string|vector<.*>) '}}]
    - all:
        - any: [pattern: return $NAME;, pattern: 'return &$NAME[0];']
        - inside: {stopBy: {kind: function_definition}, has: {matches: local-array}}
        - inside: {stopBy: {kind: function_definition}, kind: function_definition, any: [has: {field: declarator, kind: pointer_declarator}, matches: gives-a-view]}
    - all:
        - pattern: return $NAME;
        - inside: {stopBy: {kind: function_definition}, kind: function_definition, has: {field: declarator, kind: reference_declarator}}
        - inside: {stopBy: {kind: function_definition}, has: {matches: local-value}}
    - all:
        - {regex: '^return ("|std::(string|to_string)\(.*\);$)', has: {nthChild: 1, pattern: $NAME, any: [kind: string_literal, {kind: call_expression, not: {regex: '\)\.'}}]}}
        - inside: {stopBy: {kind: function_definition}, kind: function_definition, all: [has: {field: type, regex: '^(std::)?string$'}, has: {field: declarator, kind: reference_declarator}]}
    - all:
        - pattern: return $NAME;
        - inside: {stopBy: {kind: function_definition}, kind: function_definition, matches: gives-a-view}
        - inside: {stopBy: {kind: function_definition}, has: {matches: local-value, regex: '^(const )?(std::)?string '}}
utils:
  gives-a-view: {has: {field: type, regex: '^(std::)?string_view$'}}
  local:
    kind: declaration
    inside: {kind: compound_statement}
    # A macro may stand for `static`.
    not: {any: [regex: '^[^=(]*\b(static|extern|thread_local|constexpr|__thread)\b|^[A-Z_]{3,} +\w+ +[\w*]', has: {kind: ERROR}, follows: {regex: '^[A-Z_]+$'}]}
  local-value:
    matches: local
    has: {any: [{kind: identifier, pattern: $NAME}, {kind: init_declarator, has: {field: declarator, kind: identifier, pattern: $NAME}}]}
  local-array:
    matches: local
    has: {any: [matches: array, {kind: init_declarator, has: {field: declarator, matches: array}}]}
  array: {kind: array_declarator, has: {field: declarator, pattern: $NAME}}
---
id: c-frees-stack-memory
language: cpp
message: "`$NAME` was not allocated, and is released"
note: Releasing a local array, a variable's address or a string literal corrupts the heap.
metadata:
  severity: high
  category: correctness
  fix: Remove the release, or allocate the memory.
rule:
  kind: expression_statement
  any:
    - all:
        - any: [pattern: free($NAME);, has: {kind: delete_expression, has: {nthChild: 1, pattern: $NAME}}]
        - inside:
            stopBy: end
            kind: function_definition
            all:
              - has:
                  field: body
                  has:
                    kind: declaration
                    has:
                      stopBy: end
                      any:
                        - {kind: array_declarator, has: {field: declarator, pattern: $NAME}}
                        - {kind: init_declarator, regex: '^\*\s*\w+ = "', has: {field: declarator, has: {pattern: $NAME}}}
              - not: {has: {stopBy: end, kind: assignment_expression, has: {field: left, pattern: $NAME}}}
              - not: {has: {stopBy: end, kind: pointer_expression, regex: ^&, has: {pattern: $NAME}}}
              - not: {has: {stopBy: end, kind: init_declarator, regex: '^\*\s*\w+ = [^"]', has: {field: declarator, has: {pattern: $NAME}}}}
    - {pattern: free(&$NAME);, regex: '^free\(&\w+\)'}
---
id: c-realloc-loses-block
language: cpp
message: "`realloc` overwrites the only pointer to `$POINTER`"
note: If it fails, it returns NULL and keeps the old block, which is then lost together with its contents.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result to another variable, and check it before replacing the pointer.
  aliases: bugprone-suspicious-realloc-usage
rule:
  kind: assignment_expression
  all:
    - has: {field: left, pattern: $POINTER}
    - has:
        field: right
        any: [matches: grows, {kind: cast_expression, has: {matches: grows}}, {regex: ^\w+_cast<, has: {has: {matches: grows}}}]
    - inside:
        stopBy: end
        kind: function_definition
        not:
          any:
            # A program that ends on failure loses nothing.
            - regex: '(?i)\b\w*(exit|abort|die|fatal|panic|assert|oom)\w*\(|\berrx?\('
            - has: {stopBy: end, any: [kind: init_declarator, kind: assignment_expression], has: {nthChild: 2, pattern: $POINTER}}
utils:
  grows: {kind: call_expression, regex: '^(std::)?realloc\(', has: {field: arguments, has: {nthChild: 1, pattern: $POINTER}}}
---
id: c-leak-on-early-return
language: cpp
message: "`$NAME` is not released before this return"
note: The function releases or returns it further down, but this path leaves first, and leaks it each time.
metadata:
  severity: medium
  category: correctness
  fix: Release it here too, or jump to the code that does.
  aliases: Malloc NewDeleteLeaks
rule:
  kind: return_statement
  all:
    - inside: {stopBy: end, kind: function_definition, regex: 'alloc\(|dup\(|open\w*\(|socket\(|\bnew '}
    - inside:
        stopBy: {kind: function_definition}
        all:
          - any: [kind: if_statement, kind: for_statement, kind: while_statement]
          - pattern: $HERE
          - follows:
              stopBy: end
              all:
                - matches: acquires
                - precedes: {stopBy: end, all: [pattern: $HERE, not: {matches: lets-go}, precedes: {stopBy: end, any: [matches: release, pattern: return $NAME;]}]}
                - not: {precedes: {stopBy: end, any: [matches: lets-go, matches: release], precedes: {stopBy: end, pattern: $HERE}}}
    - not: {inside: {stopBy: end, any: [kind: lambda_expression, {kind: function_definition, has: {field: declarator, regex: ^main\(}}]}}
    - not: {inside: {stopBy: end, kind: function_definition, has: {stopBy: end, kind: ERROR}}}
utils:
  acquires:
    any: [kind: declaration, kind: expression_statement]
    all:
      - has:
          all:
            - has: {nthChild: 2, regex: '^(\([\w *]+\)\s*)?((std::)?(malloc|calloc|strn?dup|fopen|opendir|popen|open|socket)\(|new [\w:<>]+(\[|\(|$))'}
            - has: {nthChild: 1, any: [{kind: identifier, pattern: $NAME}, {kind: pointer_declarator, has: {kind: identifier, pattern: $NAME}}]}
      # Only a local variable is lost at a return.
      - inside: {stopBy: end, kind: compound_statement, has: {kind: declaration, not: {regex: ^static}, has: {stopBy: {kind: argument_list}, pattern: $NAME, not: {inside: {kind: init_declarator, field: value}}}}}
  release:
    kind: expression_statement
    any:
      - {regex: '^(std::)?(free|f?close|closedir|pclose)\(', has: {has: {has: {pattern: $NAME}}}}
      - has: {kind: delete_expression, has: {pattern: $NAME}}
  # The statement tests whether there is anything to release, releases it, or passes it on.
  lets-go:
    any:
      - all:
          - pattern: $HERE
          - has: {field: condition, has: {stopBy: end, pattern: $NAME, inside: {any: [kind: unary_expression, kind: binary_expression, kind: condition_clause]}}}
      - all:
          - not: {all: [kind: if_statement, not: {pattern: $HERE}, has: {field: consequence, regex: '\breturn\b[^;]*;\s*\}?$'}, has: {kind: condition_clause, not: {precedes: {stopBy: end, kind: else_clause}}}]}
          - has:
              stopBy: end
              pattern: $NAME
              inside:
                any:
                  - any: [kind: return_statement, kind: delete_expression, kind: initializer_list, kind: cast_expression, kind: conditional_expression]
                  - {any: [kind: assignment_expression, kind: init_declarator], has: {nthChild: 2, pattern: $NAME}}
                  - kind: argument_list
                    not: {follows: {regex: '^(std::)?(str[a-z]+|mem[a-z]+|\w*printf|\w*scanf|f?puts|fget[sc]|getc|fputc|getline|f?read|f?write|f?l?seek|ftell|rewind|fflush|ferror|feof|fstat|readdir|bind|listen|connect|setsockopt|send|recv|ioctl|fcntl|fsync|flock)$'}}
---
id: c-never-released
language: cpp
message: "`$NAME` is never released"
note: Each call leaks it. For a file, buffered output may be lost as well.
metadata:
  severity: medium
  category: correctness
  fix: Release it on every path. In C++, let a smart pointer or a stream own it.
  aliases: Malloc NewDeleteLeaks
  first_line: true
rule:
  kind: declaration
  regex: '^(const |struct |unsigned )*[\w:]+[ *]+\w+ = (\([\w *]+\)\s*)?((std::)?(malloc|calloc|strn?dup|fopen|opendir|popen)\(|new \w+(\[|\(|;))'
  all:
    # An object may hand itself to an owner, which only its class can show.
    - any:
        - not: {regex: '= new '}
        - regex: '= new (char|int|double|float|u?int\d+_t)\b'
        - all:
            - has: {field: type, pattern: $TYPE}
            - inside: {stopBy: end, follows: {stopBy: end, any: [kind: class_specifier, kind: struct_specifier], not: {regex: '\bthis\b[^-]|^[^{]*:'}, all: [has: {field: name, pattern: $TYPE}, has: {kind: field_declaration_list}]}}
            - not: {inside: {stopBy: end, kind: translation_unit, regex: 'delete this|\(this\)'}}
    - has: {kind: init_declarator, has: {kind: pointer_declarator, has: {kind: identifier, pattern: $NAME}}}
    - inside: {stopBy: end, kind: function_definition, not: {any: [has: {field: declarator, regex: ^main\(}, has: {stopBy: end, kind: ERROR}, regex: '\b_?exit\(|exec[lv]']}}
    - inside: {kind: compound_statement}
    - not: {precedes: {stopBy: end, has: {stopBy: end, kind: identifier, pattern: $NAME, not: {matches: borrowed}}}}
utils:
  borrowed:
    inside:
      any:
        - any: [kind: unary_expression, kind: condition_clause, {kind: binary_expression, regex: '^\w+ [=!]= \w+$'}]
        - any: [kind: field_expression, kind: subscript_expression, {kind: pointer_expression, regex: '^\*'}]
          # A member may be an array, whose address then escapes.
          inside: {any: [kind: assignment_expression, kind: binary_expression, kind: update_expression]}
          not: {inside: {kind: assignment_expression, field: right}}
        - {kind: field_expression, inside: {kind: call_expression, inside: {kind: expression_statement}}}
        - kind: subscript_expression
          not: {inside: {any: [kind: pointer_expression, kind: field_expression]}}
        - kind: argument_list
          follows: {regex: '^(std::)?(strlen|strn?cmp|\w*printf|\w*scanf|f?puts|fget[sc]|getc|fputc|getline|f?read|f?write|fseek|ftell|rewind|fflush|ferror|feof|readdir|atoi)$'}
        - {kind: argument_list, follows: {regex: '^(std::)?(strn?c(py|at)|mem(set|cpy))$'}, inside: {inside: {kind: expression_statement}}}
---
id: c-lock-held-on-return
language: cpp
message: "`$LOCK` is still locked at this return"
note: The function unlocks it further down, but this path leaves first, so the next caller waits for ever.
metadata:
  severity: high
  category: correctness
  fix: Unlock it before returning. In C++, use `std::lock_guard`.
rule:
  any: [kind: return_statement, kind: throw_statement]
  inside:
    stopBy: {any: [kind: function_definition, kind: lambda_expression]}
    all:
      - any: [kind: if_statement, kind: for_statement, kind: while_statement]
      - pattern: $HERE
      - not: {regex: '(?i)unlock|release|leave'}
      - follows:
          stopBy: end
          all:
            - any: [pattern: pthread_mutex_lock($LOCK);, pattern: mtx_lock($LOCK);, pattern: $LOCK.lock();]
            - precedes: {stopBy: end, all: [pattern: $HERE, precedes: {stopBy: end, matches: unlocks}]}
            - not: {precedes: {stopBy: end, regex: '(?i)unlock|guard|adopt', not: {all: [kind: if_statement, regex: '\breturn\b']}, precedes: {stopBy: end, pattern: $HERE}}}
      - not: {inside: {stopBy: end, kind: function_definition, regex: 'unique_lock|(?i:^[^{]*lock\w*\()'}}
utils:
  unlocks: {any: [pattern: pthread_mutex_unlock($LOCK);, pattern: mtx_unlock($LOCK);, pattern: $LOCK.unlock();]}
---
id: c-null-dereference
language: cpp
message: "`$POINTER` is used when it is null"
note: This code runs exactly when the pointer points to nothing.
metadata:
  severity: high
  category: correctness
  fix: Correct the test, or leave the pointer alone in this branch.
  aliases: NullDereference
  first_line: true
rule:
  any:
    - kind: binary_expression
      all:
        - any:
            - all: [has: {field: operator, regex: '^&&$'}, has: {field: left, matches: is-null}]
            - all: [has: {field: operator, regex: '^\|\|$'}, has: {field: left, matches: is-set}]
        - has: {field: right, any: [matches: access, has: {stopBy: end, matches: access}], not: {regex: '[^=!<>]=[^=]|&\w|\|\||\?'}}
    - all:
        - any: [kind: expression_statement, kind: return_statement]
        - any:
            - inside: {kind: if_statement, field: consequence, has: {field: condition, has: {field: value, matches: is-null}}}
            - inside: {kind: compound_statement, inside: {kind: if_statement, field: consequence, has: {field: condition, has: {field: value, matches: is-null}}}}
        - has: {stopBy: end, matches: access}
        - not: {any: [matches: sets-it, follows: {stopBy: end, any: [matches: sets-it, kind: labeled_statement, all: [regex: '\(', not: {regex: '^(\w*printf|perror|puts|log\w*|std::cerr)\b'}]]}]}
utils:
  is-null: {any: [pattern: $POINTER == NULL, pattern: $POINTER == nullptr, pattern: NULL == $POINTER, pattern: '!$POINTER']}
  is-set: {any: [pattern: $POINTER != NULL, pattern: $POINTER != nullptr, pattern: NULL != $POINTER]}
  access:
    not: {inside: {stopBy: end, any: [kind: sizeof_expression, kind: decltype]}}
    any:
      - {kind: field_expression, regex: '->\w+$', has: {field: argument, pattern: $POINTER}}
      - {kind: subscript_expression, has: {field: argument, pattern: $POINTER}}
      - {kind: pointer_expression, regex: '^\*', has: {field: argument, pattern: $POINTER}}
      - {kind: argument_list, has: {pattern: $POINTER}, follows: {regex: '^(strlen|strn?cmp|fclose)$'}}
  sets-it: {has: {stopBy: end, kind: assignment_expression, has: {field: left, pattern: $POINTER}}}
---
id: c-unchecked-null
language: cpp
message: "`$NAME` may be null, and is used with no check"
note: The call returns NULL when the file, the variable or the memory is not there, and the next use crashes.
metadata:
  severity: medium
  category: correctness
  fix: Test the result before using it.
  first_line: true
rule:
  any: [kind: declaration, kind: expression_statement]
  all:
    - has:
        any: [kind: init_declarator, kind: assignment_expression]
        all:
          - has: {nthChild: 2, regex: '^(\([\w *]+\)\s*)?(std::)?(fopen|opendir|popen|getenv|malloc|calloc)\([^?]*\)$'}
          - has: {nthChild: 1, any: [{kind: identifier, pattern: $NAME}, {kind: pointer_declarator, has: {kind: identifier, pattern: $NAME}}]}
    - precedes:
        stopBy: end
        has:
          stopBy: end
          any:
            - {any: [kind: field_expression, kind: subscript_expression], has: {field: argument, pattern: $NAME}}
            - kind: argument_list
              has: {pattern: $NAME}
              follows: {regex: '^(std::)?(strn?(len|cmp|cpy|cat|dup)|strto\w+|mem(set|cpy)|ato[il]|string|fprintf|fscanf|fputs|fget[sc]|fread|fwrite|fseek|readdir)$'}
    # Any test of it, or a function that might make one, is taken for a check.
    - not:
        precedes:
          stopBy: end
          has:
            stopBy: end
            kind: identifier
            pattern: $NAME
            inside:
              any:
                - any: [kind: unary_expression, kind: condition_clause, kind: conditional_expression, kind: parenthesized_expression]
                - {kind: binary_expression, has: {field: operator, regex: '^([=!]=|&&|\|\|)$'}}
                - {kind: argument_list, follows: {regex: '(?i)assert|check|require|verify|ensure|null|oom|^(?-i:[A-Z_]+)$'}}
    - not: {inside: {stopBy: end, kind: function_definition, any: [has: {stopBy: end, kind: ERROR}, regex: 'if \((std::)?getenv\(']}}
    - inside: {kind: compound_statement}
---
id: c-uninitialized
language: cpp
message: "`$NAME` is read before it has a value"
note: A local variable starts with whatever was on the stack, so the result differs from run to run.
metadata:
  severity: high
  category: correctness
  fix: Give it a value where it is declared.
rule:
  kind: declaration
  all:
    - inside: {kind: compound_statement}
    - not: {regex: '\b(static|extern|volatile|thread_local)\b'}
    - any:
        - regex: '^(unsigned|int|long|short|float|double|s?size_t|u?int\d+_t)\b'
          has:
            all:
              - {kind: identifier, pattern: $NAME}
              - inside: {not: {precedes: {stopBy: end, has: {stopBy: end, matches: may-set}}}}
              - inside: {precedes: {stopBy: end, has: {stopBy: end, matches: accumulates}}}
        - has:
            all:
              - {kind: pointer_declarator, has: {kind: identifier, pattern: $NAME}}
              - inside: {not: {precedes: {stopBy: end, has: {stopBy: end, matches: may-set}}}}
              - inside: {precedes: {stopBy: end, has: {stopBy: end, matches: written-through}}}
    - not: {inside: {has: {stopBy: end, any: [kind: ERROR, kind: gnu_asm_expression, kind: preproc_def, kind: preproc_function_def, kind: preproc_include]}}}
    # A macro can set a variable that it is not given.
    - not: {precedes: {stopBy: end, regex: '(?m)^\s*[A-Z_]{3,}\w*\s*[(;]'}}
utils:
  accumulates:
    any:
      - {kind: assignment_expression, all: [has: {field: left, pattern: $NAME}, has: {field: operator, regex: '^[-+*|^]=$'}]}
      - {kind: update_expression, has: {pattern: $NAME}}
  written-through:
    any:
      - kind: assignment_expression
        has: {field: left, any: [kind: field_expression, kind: subscript_expression, kind: pointer_expression], has: {field: argument, pattern: $NAME}}
      - {kind: argument_list, has: {nthChild: 1, pattern: $NAME}, follows: {regex: '^(strn?cpy|sn?printf|memcpy|memset|fgets)$'}}
  may-set:
    pattern: $NAME
    any:
      - kind: type_identifier
      - inside:
          any:
            - {kind: assignment_expression, all: [has: {field: left, pattern: $NAME}, has: {field: operator, regex: ^=$}]}
            - {kind: pointer_expression, regex: ^&}
            - {kind: binary_expression, has: {field: operator, regex: '^(>>|&)$'}}
            - any: [kind: init_declarator, kind: declaration, kind: pointer_declarator, kind: initializer_list, kind: for_range_loop, kind: parenthesized_expression]
            - {kind: argument_list, not: {follows: {regex: '^(\w*printf|strn?cpy|memcpy|memset|fgets|puts|free)$'}}}
---
id: c-null-check-too-late
language: cpp
message: "`$POINTER` is used before it is tested for null"
note: If it can be null, this line has crashed before the test is reached, and the compiler may drop the test.
metadata:
  severity: medium
  category: correctness
  fix: Move the test above the first use.
  first_line: true
rule:
  any: [kind: declaration, kind: expression_statement]
  all:
    - precedes:
        stopBy: {not: {any: [kind: declaration, kind: comment]}}
        kind: if_statement
        regex: '^if \((!\w+|\w+ == (NULL|nullptr))(\)| \|\|)'
        has: {field: condition, has: {field: value, any: [matches: is-null, has: {field: left, matches: is-null}]}}
    - not: {regex: '[&?]|sizeof|^[A-Z_]+\(|\|\|'}
    - has:
        stopBy: {kind: lambda_expression}
        any:
          - {kind: field_expression, regex: '->\w+$', has: {field: argument, pattern: $POINTER}}
          - pattern: strlen($POINTER)
    - inside: {stopBy: end, kind: function_definition, has: {field: declarator, has: {stopBy: end, kind: pointer_declarator, has: {pattern: $POINTER}}}}
    - not: {has: {stopBy: end, kind: assignment_expression, has: {field: left, pattern: $POINTER}}}
utils:
  is-null: {any: [pattern: $POINTER == NULL, pattern: $POINTER == nullptr, pattern: '!$POINTER']}
---
id: c-writes-to-literal
language: cpp
message: "`$NAME` points to a string literal, and is written to"
note: Literals are in read-only memory, so this crashes.
metadata:
  severity: high
  category: correctness
  fix: Declare an array, which holds a copy.
rule:
  all:
    - any:
        - {kind: assignment_expression, has: {field: left, kind: subscript_expression, has: {field: argument, kind: identifier, pattern: $NAME}}}
        - {kind: call_expression, regex: '^(strcat|strcpy|strtok|sprintf)\(', has: {field: arguments, has: {nthChild: 1, pattern: $NAME}}}
    - inside:
        stopBy: {kind: function_definition}
        kind: compound_statement
        all:
          - has: {kind: declaration, regex: '^char ?\* ?\w+ = "', has: {has: {field: declarator, has: {pattern: $NAME}}}}
          - not: {has: {stopBy: end, any: [kind: assignment_expression, {kind: pointer_expression, regex: ^&}], has: {nthChild: 1, pattern: $NAME}}}
