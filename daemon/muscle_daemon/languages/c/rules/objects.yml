id: cpp-mismatched-release
language: cpp
message: "`$NAME` is released in another way than it was allocated"
note: "`new` goes with `delete`, `new[]` with `delete[]`, and `malloc` with `free`. Any other pair is undefined."
metadata:
  severity: high
  category: correctness
  fix: Use the matching release, or let a container or a smart pointer own it.
  aliases: MismatchedDeallocator
rule:
  any:
    - kind: declaration
      regex: '^std::(unique|shared)_ptr<[\w:]+> \w+[({]new [\w:]+\[[^,]*\][)}];$'
      has: {field: declarator, has: {field: declarator, pattern: $NAME}}
    - all:
        - {kind: delete_expression, not: {regex: '^delete\s*\['}, has: {nthChild: 1, pattern: $NAME}}
        - inside: {stopBy: end, matches: scope, all: [has: {stopBy: end, any: [matches: array, matches: block]}, not: {has: {stopBy: end, matches: single}}]}
    - all:
        - {kind: delete_expression, regex: '^delete\s*\[', has: {nthChild: 1, pattern: $NAME}}
        - inside: {stopBy: end, matches: scope, all: [has: {stopBy: end, any: [matches: single, matches: block]}, not: {has: {stopBy: end, matches: array}}]}
    - all:
        - {kind: call_expression, regex: '^(std::)?free\(', has: {field: arguments, has: {nthChild: 1, pattern: $NAME}}}
        - inside: {stopBy: end, matches: scope, regex: '\bnew ', all: [has: {stopBy: end, any: [matches: single, matches: array]}, not: {has: {stopBy: end, matches: block}}]}
utils:
  # A member is allocated in one function of its class, and released in the destructor.
  scope:
    any:
      - kind: function_definition
      - any: [kind: field_declaration_list, kind: declaration_list, kind: translation_unit]
        has: {kind: function_definition, regex: '^[\w: ]*~', has: {stopBy: end, pattern: $NAME}, not: {has: {stopBy: end, kind: pointer_declarator, has: {pattern: $NAME}}}}
  given:
    any:
      - inside: {any: [kind: init_declarator, kind: assignment_expression], has: {nthChild: 1, any: [pattern: $NAME, {kind: pointer_declarator, has: {pattern: $NAME}}]}}
      - inside: {inside: {kind: field_initializer, has: {nthChild: 1, pattern: $NAME}}}
  array: {kind: new_expression, has: {kind: new_declarator}, matches: given}
  # In C, `new` is an ordinary name.
  single:
    kind: new_expression
    regex: '^new \w'
    not: {any: [regex: '\[', has: {stopBy: end, kind: ERROR}, precedes: {kind: ERROR}, inside: {precedes: {kind: ERROR}}]}
    matches: given
  block:
    any: [kind: call_expression, kind: cast_expression]
    regex: '^(\([\w *]+\)\s*|\w+_cast<.*>\()?(std::)?(malloc|calloc|strdup)\('
    matches: given
---
id: cpp-use-after-move
language: cpp
message: "`$NAME` is used after it was moved from"
note: Its contents now belong to another object, so it is empty or null.
metadata:
  severity: high
  category: correctness
  fix: Move it at its last use, or use the object that it was moved to.
  aliases: bugprone-use-after-move hicpp-invalid-access-moved Move
  first_line: true
rule:
  all:
    - any: [kind: expression_statement, kind: return_statement, kind: declaration, kind: if_statement, kind: for_range_loop]
    - inside: {regex: 'std::move\('}
    - pattern: $HERE
    - follows:
        stopBy: end
        any: [kind: expression_statement, kind: declaration]
        regex: std::move\(
        all:
          - has: {stopBy: {kind: compound_statement}, any: [kind: call_expression, kind: parameter_declaration], regex: '^std::move\(\w+\)$', has: {nthChild: 2, has: {stopBy: end, regex: '^\w+$', any: [kind: identifier, kind: type_identifier], pattern: $NAME}}}
          - not: {any: [matches: renews, regex: '&&\s*\w+ =|try_emplace|^[A-Z_]+\(|std::move\(\w+\)\.']}
          - precedes: {stopBy: end, all: [pattern: $HERE, has: {stopBy: end, matches: use}, not: {matches: renews}]}
          - not: {precedes: {stopBy: end, any: [matches: renews, matches: jumps, has: {stopBy: end, matches: use}], precedes: {stopBy: end, pattern: $HERE}}}
    # A test may be about the state that a move leaves.
    - not: {any: [regex: '^(assert|[A-Z_]+)\(', has: {stopBy: end, kind: ERROR}]}
utils:
  use:
    kind: identifier
    pattern: $NAME
    not: {inside: {stopBy: end, any: [kind: sizeof_expression, kind: decltype, kind: lambda_expression]}}
    inside:
      any:
        - any: [kind: field_expression, kind: subscript_expression, kind: return_statement, kind: for_range_loop, kind: argument_list]
        - {kind: pointer_expression, regex: '^\*'}
        - {kind: binary_expression, has: {field: operator, regex: '^(<<|\+)$'}}
  renews:
    has:
      stopBy: end
      any:
        - {any: [kind: assignment_expression, kind: init_declarator], has: {nthChild: 1, pattern: $NAME}, not: {inside: {kind: lambda_capture_specifier}}}
        - {kind: field_expression, regex: '\.(?i:clear|reset|assign|swap|resize|emplace|init\w*|str)$', has: {field: argument, pattern: $NAME}}
        - {any: [kind: pointer_expression, kind: reference_declarator], regex: ^&, has: {pattern: $NAME}}
        - {kind: argument_list, has: {pattern: $NAME}, follows: {regex: '(?i)getline|swap|tie|read|fill|load|init|reset|parse|next'}}
  jumps: {any: [kind: return_statement, kind: break_statement, kind: continue_statement, kind: labeled_statement, kind: preproc_call]}
---
id: cpp-dangling-temporary
language: cpp
message: Pointer into a temporary string is kept
note: The string is destroyed at the end of the statement, and the pointer or view is left dangling.
metadata:
  severity: high
  category: correctness
  fix: Keep the `std::string` itself in a variable.
  aliases: bugprone-dangling-handle InnerPointer
rule:
  any:
    - kind: call_expression
      has: {field: function, kind: field_expression, regex: '\.(c_str|data)$', has: {field: argument, matches: temporary}}
      any:
        - inside: {kind: init_declarator, field: value, inside: {kind: declaration, regex: '^(const )?(char|auto|(std::)?string_view)\b'}}
        - inside: {kind: return_statement, inside: {stopBy: {any: [kind: function_definition, kind: lambda_expression]}, kind: function_definition, has: {field: declarator, kind: pointer_declarator}}}
    - kind: init_declarator
      inside: {kind: declaration, has: {field: type, regex: '^(std::)?string_view$'}}
      has: {field: value, matches: temporary, not: {regex: '\.substr\('}}
utils:
  temporary:
    any:
      - {kind: call_expression, regex: '^(std::)?(to_string|string|format)\([^.]*\)$|\.substr\([^()]*\)$|^\w*(ss|stream|os|out)\.str\(\)$|\.string\(\)$'}
      - {kind: binary_expression, regex: '"\)? \+ \D|\+ "', not: {regex: '^"[^"]*" \+ \w+$'}}
      - {kind: parenthesized_expression, has: {kind: binary_expression, has: {field: operator, regex: '^\+$'}}}
      # A function of this file that returns a string by value.
      - all:
          - {kind: call_expression, has: {field: function, kind: identifier, pattern: $FUNCTION}}
          - inside:
              stopBy: end
              follows:
                stopBy: end
                any: [kind: function_definition, kind: declaration]
                all: [has: {field: type, regex: '^(std::)?string$'}, has: {kind: function_declarator, has: {field: declarator, pattern: $FUNCTION}}]
---
id: cpp-invalidated-iterator
language: cpp
message: "`$LIST` is changed inside its own loop"
note: That invalidates the loop's iterator, so the next round skips elements or reads freed memory.
metadata:
  severity: high
  category: correctness
  fix: Write `it = list.erase(it)`, use `std::erase_if`, or collect the changes and apply them afterwards.
rule:
  kind: expression_statement
  all:
    - has: {kind: call_expression, has: {field: function, kind: field_expression, has: {field: argument, pattern: $LIST}}}
    - any:
        - regex: '^[\w.>-]+(\.|->)(erase|push_back|emplace_back|clear|pop_back)\('
          inside: {stopBy: {kind: lambda_expression}, kind: for_range_loop, has: {field: right, pattern: $LIST}}
          not: {inside: {stopBy: end, kind: translation_unit, regex: '\blist<'}}
        - all:
            - any: [pattern: $LIST.erase($IT);, pattern: $LIST->erase($IT);]
            - inside:
                stopBy: {kind: lambda_expression}
                has: {field: condition, regex: 'end\('}
                any:
                  - {kind: for_statement, has: {field: update, kind: update_expression, has: {pattern: $IT}}}
                  - {kind: while_statement, has: {field: body, has: {has: {kind: update_expression, has: {pattern: $IT}}}, not: {regex: '\b(continue|break)\b'}}}
            - not: {precedes: {stopBy: end, has: {kind: assignment_expression, has: {field: left, pattern: $IT}}}}
    - not: {any: [matches: then-leaves, inside: {stopBy: {any: [kind: for_statement, kind: for_range_loop]}, not: {any: [kind: for_statement, kind: for_range_loop]}, matches: then-leaves}]}
utils:
  then-leaves: {precedes: {stopBy: end, any: [kind: break_statement, kind: return_statement, kind: goto_statement, kind: throw_statement]}}
---
id: cpp-dangling-element
language: cpp
message: "`$NAME` points into `$LIST`, which has since grown"
note: A vector moves its elements when it grows, so earlier references, pointers and iterators dangle.
metadata:
  severity: high
  category: correctness
  fix: Keep an index or a copy, or take the reference after the vector has grown.
  first_line: true
rule:
  all:
    - any: [kind: expression_statement, kind: return_statement]
    - inside: {regex: '\.(push|emplace)_back\('}
    - pattern: $HERE
    - follows:
        stopBy: end
        kind: declaration
        regex: '&\s*\w+ = \w+(\[[^\]]*\]|\.(front|back|at)\([^()]*\));|\*\s*\w+ = (&\w+\[|\w+\.data\(\))|^auto \w+ = \w+\.begin\(\)'
        all:
          - has: {has: {field: declarator, any: [{kind: identifier, pattern: $NAME}, has: {kind: identifier, pattern: $NAME}]}}
          - has: {stopBy: end, any: [kind: subscript_expression, kind: field_expression], has: {field: argument, kind: identifier, pattern: $LIST}}
          - precedes:
              stopBy: end
              any: [pattern: $LIST.push_back($$$);, pattern: $LIST.emplace_back($$$);]
              precedes: {stopBy: end, all: [pattern: $HERE, has: {stopBy: end, kind: identifier, pattern: $NAME}]}
          - inside:
              stopBy: end
              kind: function_definition
              all:
                - not: {any: [regex: '\.reserve\(', has: {stopBy: end, kind: assignment_expression, regex: '\.(begin|data)\(|= &', has: {field: left, pattern: $NAME}}]}
                - has: {stopBy: end, any: [kind: declaration, kind: parameter_declaration], regex: '^(std::)?vector<', has: {stopBy: end, pattern: $LIST}}
---
id: cpp-unnamed-lock
language: cpp
message: The lock is released on the same line
note: A guard with no name is a temporary, so the code after it runs unprotected.
metadata:
  severity: high
  category: correctness
  fix: Give the guard a name.
  aliases: bugprone-unused-raii
rule:
  kind: expression_statement
  regex: '^(std::)?(lock_guard|unique_lock|scoped_lock|shared_lock)(<[\w:]+>)?\s*[({][^(){}]+[)}];$'
---
id: cpp-exception-not-thrown
language: cpp
message: Exception is created but not thrown
note: The code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Put `throw` in front of it.
  aliases: bugprone-throw-keyword-missing
  first_line: true
rule:
  kind: expression_statement
  regex: '^std::(\w+_error|invalid_argument|out_of_range|bad_alloc|exception)\s*[({]'
  not: {follows: {any: [kind: ERROR, regex: '^[A-Z_]+(\(.*\))?$']}}
---
id: cpp-throws-pointer
language: cpp
message: A pointer to an exception is thrown
note: "`catch (const std::exception&)` does not catch a pointer, and nothing deletes it."
metadata:
  severity: medium
  category: correctness
  fix: Throw the object itself, without `new`.
  aliases: misc-throw-by-value-catch-by-reference
  first_line: true
rule:
  kind: throw_statement
  regex: '^throw new (std::|\w+_error\b)'
---
id: cpp-exception-sliced
language: cpp
message: Exception is copied as its base class
note: The copy loses the real type, and with `std::exception` the message too.
metadata:
  severity: medium
  category: correctness
  fix: Catch by `const` reference, and pass it on with a bare `throw;`.
  aliases: misc-throw-by-value-catch-by-reference
  first_line: true
rule:
  any:
    - {kind: catch_clause, has: {field: parameters, regex: '^\((const )?(std::)?exception \w+\)$'}}
    - all:
        - pattern: throw $NAME;
        - inside: {stopBy: {kind: catch_clause}, kind: catch_clause, has: {field: parameters, regex: '\bexception\s*(const\s*)?&', has: {stopBy: end, pattern: $NAME}}}
---
id: cpp-throw-in-destructor
language: cpp
message: Exception is thrown where none may leave
note: A destructor is `noexcept` unless it says otherwise, and an exception that leaves such a function ends the program.
metadata:
  severity: high
  category: correctness
  fix: Handle the error here, or move the work to a function that may throw.
  aliases: bugprone-exception-escape
  first_line: true
rule:
  kind: throw_statement
  inside:
    stopBy: {any: [kind: try_statement, kind: lambda_expression, kind: function_definition]}
    kind: function_definition
    has: {field: declarator, regex: '^[\w:<>]*~\w+\(\)\s*(override|final)?$|\)( const)? noexcept( override)?$'}
    not: {has: {kind: ERROR}}
---
id: cpp-non-virtual-destructor
language: cpp
message: "`$BASE` is deleted through a pointer, and has no virtual destructor"
note: The derived class's destructor never runs, so what it owns is leaked.
metadata:
  severity: medium
  category: correctness
  fix: Declare the destructor `virtual`.
  aliases: cppcoreguidelines-virtual-class-destructor
  first_line: true
rule:
  any: [kind: class_specifier, kind: struct_specifier]
  all:
    - has: {field: name, pattern: $BASE}
    - has: {field: body, has: {regex: '^virtual\b'}, not: {regex: 'virtual\s+~|(?s:protected:.*~)|(?m:^\s*[A-Z_]{4,}\w*\()'}}
    - not: {has: {any: [kind: base_class_clause, kind: virtual_specifier]}}
    - inside:
        stopBy: end
        kind: translation_unit
        has:
          stopBy: end
          any:
            - {kind: template_type, regex: ^unique_ptr<\w+>$, has: {has: {has: {pattern: $BASE}}}}
            - all:
                - {any: [kind: declaration, kind: parameter_declaration], has: {field: type, pattern: $BASE}}
                - has: {stopBy: end, kind: pointer_declarator, has: {kind: identifier, pattern: $NAME}}
                - inside: {stopBy: end, kind: function_definition, has: {stopBy: end, kind: delete_expression, has: {pattern: $NAME}}}
---
id: cpp-thread-not-joined
language: cpp
message: "Thread `$NAME` is neither joined nor detached"
note: Destroying a thread that can still be joined ends the program.
metadata:
  severity: high
  category: correctness
  fix: Call `join()` before it goes out of scope, or use `std::jthread`.
  first_line: true
rule:
  kind: declaration
  regex: '^std::thread \w+\s*[({=]'
  inside: {kind: compound_statement, not: {has: {stopBy: end, kind: ERROR}}}
  all:
    - has: {field: declarator, has: {field: declarator, pattern: $NAME}}
    - not: {precedes: {stopBy: end, has: {stopBy: end, pattern: $NAME}}}
---
id: cpp-discarded-result
language: cpp
message: The call changes nothing, and its result is thrown away
note: "`remove` and `unique` only reorder, `empty` only asks, and a future that nobody keeps is waited for at once."
metadata:
  severity: high
  category: correctness
  fix: Pass the result to `erase`, call `clear`, or keep the future.
  aliases: bugprone-unused-return-value bugprone-standalone-empty
rule:
  kind: expression_statement
  has: {kind: call_expression}
  any:
    - regex: '^std::(remove|remove_if|unique)\([\w.>:(-]*begin\('
      has: {has: {field: function, kind: qualified_identifier}}
    - regex: '^std::async\('
      has: {has: {field: function, kind: qualified_identifier}}
    - regex: '^[\w.>-]+(\.|->)empty\(\);$'
  not: {follows: {any: [kind: ERROR, regex: '^[A-Z_]+(\(.*\))?$']}}
---
id: cpp-find-as-condition
language: cpp
message: The position from `find` is used as true or false
note: A match at the start is 0, which is false, and no match is `npos`, which is true.
metadata:
  severity: high
  category: correctness
  fix: Compare it with `std::string::npos`, or use `contains`.
rule:
  kind: call_expression
  all:
    - any: [pattern: $TEXT.find($_), pattern: $TEXT.rfind($_)]
    - inside: {any: [kind: condition_clause, {kind: unary_expression, regex: ^!}, {kind: binary_expression, regex: '\) (>=|<) 0$'}, {kind: binary_expression, has: {field: operator, regex: '^(&&|\|\|)$'}}]}
    - inside:
        stopBy: end
        kind: function_definition
        has:
          stopBy: end
          any: [kind: declaration, kind: parameter_declaration]
          all: [has: {field: type, regex: '^(std::)?string(_view)?$'}, has: {field: declarator, any: [pattern: $TEXT, has: {nthChild: 1, pattern: $TEXT}]}]
---
id: cpp-unchecked-find
language: cpp
message: The result of `find` is used with no test for `end()`
note: When nothing is found, this reads past the end of the container.
metadata:
  severity: medium
  category: correctness
  fix: Compare the iterator with `end()` first, or use `at`.
rule:
  kind: declaration
  regex: '^(const )?auto \w+ = ([\w.>-]+(\.|->)find|std::find(_if)?)\('
  all:
    - has: {kind: init_declarator, has: {field: declarator, pattern: $IT}}
    - precedes: {any: [kind: return_statement, kind: expression_statement], has: {stopBy: end, any: [pattern: $IT->second, pattern: '*$IT']}, not: {regex: 'end\(|\?|assert|^[A-Z_]+\('}}
    - not: {inside: {stopBy: end, kind: function_definition, regex: '(\.|->)(count|contains|insert|emplace)\(|[=!]= [\w.>:-]*end\(|(?i:assert|check)'}}
---
id: cpp-two-owners
language: cpp
message: "`$POINTER` gets a second owner"
note: Each owner deletes the object, so it is deleted twice.
metadata:
  severity: high
  category: correctness
  fix: Copy the first `shared_ptr`, or make the object with `make_shared` and keep no raw pointer.
rule:
  any:
    - all:
        - matches: owner
        - follows: {stopBy: end, all: [matches: owner, not: {precedes: {stopBy: end, any: [regex: '\.release\(', has: {kind: assignment_expression, has: {field: left, pattern: $POINTER}}]}}]}
    - {kind: declaration, regex: '^std::(shared|unique)_ptr<[\w:]+> \w+[({]\w+\.get\(\)[)}];$', has: {stopBy: end, kind: call_expression, pattern: $POINTER}}
    - {kind: delete_expression, regex: '^delete \w+\.get\(\)$', has: {pattern: $POINTER}, not: {inside: {precedes: {stopBy: end, regex: '\.release\('}}}}
utils:
  owner:
    kind: declaration
    regex: '^std::(shared|unique)_ptr<[\w:]+> \w+[({]\w+[)}];$'
    all:
      - has: {field: declarator, has: {nthChild: 2, has: {nthChild: 1, any: [{kind: identifier, pattern: $POINTER}, has: {pattern: $POINTER}]}}}
      - inside: {stopBy: end, kind: function_definition, has: {stopBy: end, any: [kind: pointer_declarator, {kind: init_declarator, regex: '= new '}], has: {field: declarator, pattern: $POINTER}}}
---
id: cpp-dangling-capture
language: cpp
message: The lambda outlives `$NAME`, which it holds by reference
note: The variable is gone once the function returns, so a later call reads or writes a dead stack frame.
metadata:
  severity: high
  category: correctness
  fix: Capture it by value.
  first_line: true
rule:
  kind: lambda_expression
  all:
    - any:
        - inside: {kind: return_statement}
        - inside: {kind: argument_list, inside: {inside: {kind: field_expression, regex: '(?s)^std::thread.*\.detach$'}}}
    - has:
        stopBy: end
        all:
          - {kind: identifier, pattern: $NAME}
          - any:
              - {inside: {kind: lambda_capture_specifier}, follows: {regex: ^&$}}
              - inside: {stopBy: {kind: lambda_expression}, kind: lambda_expression, regex: '^\[&\]', not: {has: {stopBy: end, matches: value}}}
          - inside:
              stopBy: end
              kind: function_definition
              not: {regex: '\.(wait\w*|get)\(\)|\.wait\w*\(|sleep|^int main'}
              any: [has: {field: body, has: {matches: value}}, has: {field: declarator, has: {has: {matches: value}}}]
    - not: {inside: {stopBy: end, kind: lambda_expression}}
utils:
  value:
    any: [kind: declaration, kind: parameter_declaration]
    not: {regex: '^(static|constexpr|thread_local)\b'}
    has: {field: declarator, any: [{kind: identifier, pattern: $NAME}, {kind: init_declarator, has: {field: declarator, pattern: $NAME}}]}
---
id: cpp-empty-catch
language: cpp
message: Every exception is caught and ignored
note: The failure passes without a trace.
metadata:
  severity: medium
  category: correctness
  fix: Handle or log it. If it cannot matter, say why in a comment.
  aliases: bugprone-empty-catch
  first_line: true
rule:
  kind: catch_clause
  all:
    - has: {field: body, regex: '^\{\s*\}$'}
    - has: {field: parameters, regex: '^\(\.\.\.\)$|\bexception\s*(const\s*)?&'}
    # Nothing may leave a destructor or a `noexcept` function.
    - not: {inside: {stopBy: end, kind: function_definition, has: {field: declarator, regex: '~|(?i:noexcept)'}}}
