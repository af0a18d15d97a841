id: rust-missing-await
language: rust
message: Future is never awaited
note: A future does nothing until it is awaited, so this call never runs.
metadata:
  severity: high
  category: correctness
  fix: Add `.await`, or hand it to `spawn`.
  aliases: unused_must_use let_underscore_future
rule:
  kind: call_expression
  inside:
    any:
      - {kind: expression_statement, regex: ;$}
      - {kind: let_declaration, regex: ^let _ =}
  any:
    - has: {field: function, regex: ^tokio::time::sleep$}
    - all:
        - has: {field: function, kind: identifier, pattern: $NAME}
        - inside:
            stopBy: {kind: mod_item}
            any: [kind: source_file, kind: declaration_list]
            has: {matches: async-function}
            not: {inside: {kind: impl_item}}
    - all:
        - pattern: self.$NAME($$$)
        - inside: {stopBy: {kind: impl_item}, kind: declaration_list, has: {matches: async-function}}
utils:
  async-function:
    kind: function_item
    all:
      - has: {kind: function_modifiers, regex: async}
      - has: {field: name, pattern: $NAME}
---
id: rust-blocking-in-async
language: rust
message: Blocking sleep in async code
note: This holds up the executor's thread, and every task on it.
metadata:
  severity: medium
  category: performance
  fix: Use the runtime's own sleep, with `.await`.
rule:
  kind: call_expression
  has: {field: function, regex: ^(std::)?thread::sleep$}
  inside:
    stopBy: {any: [kind: function_item, kind: closure_expression]}
    any:
      - kind: async_block
      - {kind: function_item, has: {kind: function_modifiers, regex: async}}
---
id: rust-lock-held-across-await
language: rust
message: Lock is held across an await
note: Another task on the same thread can block on the lock while this one is suspended, which deadlocks.
metadata:
  severity: high
  category: correctness
  fix: Drop the guard before awaiting, or use an async mutex.
  aliases: await_holding_lock
  first_line: true
rule:
  kind: let_declaration
  all:
    - has: {field: value, regex: '^[^*][\w.]*\.(lock|read|write)\(\)\s*\.(unwrap\(\)|expect\("[^"]*"\))$'}
    - has: {field: pattern, kind: identifier}
  precedes:
    stopBy: {regex: \bdrop\(}
    has: {stopBy: {any: [kind: async_block, kind: closure_expression]}, kind: await_expression}
---
id: rust-lock-dropped-at-once
language: rust
message: Lock is released at once
note: "`let _` drops the guard immediately, so the code below is not protected."
metadata:
  severity: high
  category: correctness
  fix: Bind it to a name, such as `_guard`.
  aliases: let_underscore_lock
rule:
  kind: let_declaration
  regex: '^let _ = [\w.]+\.(lock|read|write)\(\)(\.unwrap\(\)|\.await|\?)?;$'
---
id: rust-ignored-error
language: rust
message: Error is ignored
note: When the call fails, the code carries on as if the data were saved.
metadata:
  severity: medium
  category: correctness
  fix: Pass the error on with `?`, or handle it.
  aliases: unused_must_use let_underscore_must_use
rule:
  any:
    - {kind: let_declaration, regex: ^let _ =, has: {field: value, matches: fallible}}
    - {kind: expression_statement, regex: ;$, has: {matches: fallible}}
utils:
  fallible:
    kind: call_expression
    has: {field: function, regex: '^((std::)?fs::(write|rename|copy)|\w*(file|File|f)\.(write_all|sync_all)|(tx|transaction)\.commit)$'}
---
id: rust-empty-error-arm
language: rust
message: Error is matched and ignored
note: The failure passes without a trace.
metadata:
  severity: low
  category: correctness
  fix: Return or log the error, or say in a comment why it cannot matter.
rule:
  kind: match_arm
  regex: '^Err\(_?e?\) => (\{\s*\}|\(\)),?$'
  not: {follows: {kind: line_comment}}
---
id: rust-error-not-returned
language: rust
message: Error is created but not returned
note: The semicolon discards it, and the code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Put `return` in front of it.
  aliases: unused_must_use
rule:
  kind: expression_statement
  regex: ;$
  has: {kind: call_expression, has: {field: function, regex: '^Err(::<.*>)?$'}}
---
id: rust-partial-write
language: rust
message: Count of bytes written or read is ignored
note: "`write` and `read` may handle only part of the buffer."
metadata:
  severity: medium
  category: correctness
  fix: Use `write_all` or `read_exact`.
  aliases: unused_io_amount
rule:
  kind: expression_statement
  all:
    - regex: '^(\w*(file|stream|socket|writer|reader|out|conn)|[fw])\.(write\(|read\(&mut )'
    - regex: '^\w+\.(write\((&|b"|\w+\.as_bytes|buf|data|bytes)|read\()[^;]*\)(\.await)?(\?|\.unwrap\(\));$'
---
id: rust-unwrap-of-failure
language: rust
message: "`$VALUE` is unwrapped where it is known to be empty"
note: This panics every time that the branch runs.
metadata:
  severity: high
  category: correctness
  fix: Turn the test round, or use `if let`.
  aliases: panicking_unwrap
rule:
  any: [pattern: $VALUE.unwrap(), pattern: $VALUE.expect($_)]
  inside:
    stopBy: {kind: function_item}
    kind: block
    follows: {any: [pattern: $VALUE.is_none(), pattern: $VALUE.is_err()]}
    not: {has: {stopBy: end, kind: assignment_expression}}
---
id: rust-off-by-one
language: rust
message: Loop runs past the end of `$LIST`
note: The last round reads one element past the end.
metadata:
  severity: high
  category: correctness
  fix: Use `..` in place of `..=`.
  first_line: true
rule:
  kind: range_expression
  regex: \.\.=.*\.len\(\)$|\.len\(\) ?\+ ?1$
  has: {stopBy: end, pattern: $LIST.len()}
  inside:
    kind: for_expression
    all:
      - has: {field: pattern, pattern: $I}
      - has: {field: body, has: {stopBy: end, kind: index_expression, all: [has: {nthChild: 1, pattern: $LIST}, has: {nthChild: 2, pattern: $I}]}}
---
id: rust-empty-range
language: rust
message: Range counts down, and so is empty
note: The loop never runs.
metadata:
  severity: high
  category: correctness
  fix: Count up, and add `.rev()`.
  aliases: reversed_empty_ranges
rule:
  kind: range_expression
  regex: ^[\w.()]*[^0.]\w*\.\.=?0$|^[1-9]\d*\.\.=?0$
  inside: {kind: for_expression}
---
id: rust-identical-operands
language: rust
message: Both sides of the operator are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: eq_op
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^(==|[<>]=?|&&|\|\||-)$'}
    - has: {field: left, pattern: $A, not: {regex: '\(|^[\d.]+$'}}
    - has: {field: right, pattern: $A}
---
id: rust-self-assignment
language: rust
message: Value is assigned to itself
note: The statement changes nothing. A field or another variable was probably meant.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: self_assignment
rule:
  pattern: $A = $A
---
id: rust-nan-comparison
language: rust
message: Comparison with NaN
note: NaN is not equal to anything, itself included, so the result is always the same.
metadata:
  severity: high
  category: correctness
  fix: Use `is_nan()`.
  aliases: invalid_nan_comparisons
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - has: {kind: scoped_identifier, regex: f(32|64)::NAN$}
---
id: rust-negative-length
language: rust
message: A length is compared with zero to no effect
note: A length is unsigned, so the result is always the same.
metadata:
  severity: medium
  category: correctness
  fix: Use `is_empty()`.
  aliases: absurd_extreme_comparisons unused_comparisons
rule:
  any: [pattern: $_.len() < 0, pattern: $_.len() >= 0]
---
id: rust-duplicate-condition
language: rust
message: Condition repeats an earlier one
note: An earlier branch has the same condition, so this one never runs.
metadata:
  severity: medium
  category: correctness
  fix: Correct the condition, or remove the branch.
  aliases: ifs_same_cond
  first_line: true
rule:
  kind: if_expression
  has: {field: condition, pattern: $TEST, not: {regex: 'next|pop|recv|read'}}
  inside: {kind: else_clause, inside: {kind: if_expression, has: {field: condition, pattern: $TEST}}}
---
id: rust-identical-branches
language: rust
message: Both branches are the same
note: The condition has no effect.
metadata:
  severity: medium
  category: correctness
  fix: Correct the branch that was meant to differ.
  aliases: if_same_then_else
  first_line: true
rule:
  kind: if_expression
  all:
    - has: {field: consequence, pattern: $BLOCK, regex: \w}
    - has: {field: alternative, has: {pattern: $BLOCK}}
  not: {inside: {kind: else_clause}}
---
id: rust-failed-swap
language: rust
message: This does not swap the two values
note: The first assignment has already overwritten the value that the second one needs.
metadata:
  severity: high
  category: correctness
  fix: "Use `std::mem::swap`."
  aliases: almost_swapped
rule:
  pattern: $B = $A;
  follows: {pattern: $A = $B;}
---
id: rust-unused-iterator
language: rust
message: Iterator is never consumed
note: Adapters are lazy, so the closure never runs.
metadata:
  severity: high
  category: correctness
  fix: Use a `for` loop, or `for_each`.
  aliases: unused_must_use
  first_line: true
rule:
  kind: expression_statement
  regex: ;$
  has:
    kind: call_expression
    has: {field: function, regex: '\.(iter|iter_mut|into_iter|chars|lines)\(\)\s*\.(map|filter)$'}
---
id: rust-discarded-result
language: rust
message: Result of `$METHOD` is thrown away
note: The method returns a new value and leaves the original as it was.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result.
  aliases: unused_must_use
rule:
  pattern: $_.$METHOD($$$);
constraints:
  METHOD: {regex: ^(trim|trim_start|trim_end|to_lowercase|to_uppercase|(checked|saturating|wrapping)_(add|sub|mul))$}
---
id: rust-decimal-permissions
language: rust
message: File mode is written in decimal
note: Without `0o` the number sets quite different bits.
metadata:
  severity: medium
  category: correctness
  fix: Write it in octal, as in `0o644`.
  aliases: non_octal_unix_permissions
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: (\.mode|set_mode|from_mode)$}
    - has: {field: arguments, regex: '^\(0?[4-7][0-7]{2}\)$'}
---
id: rust-xor-as-power
language: rust
message: "`^` is exclusive or, not a power"
note: "`2 ^ 8` is 10, not 256."
metadata:
  severity: medium
  category: correctness
  fix: Use `pow`, or a shift.
  aliases: suspicious_xor_used_as_pow
rule:
  kind: binary_expression
  regex: ^(2|10) ?\^ ?[1-9]\d*$
---
id: rust-always-unequal
language: rust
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
      - has: {field: left, pattern: $VALUE, not: {regex: '\('}}
      - has:
          field: right
          any: [kind: string_literal, kind: integer_literal, kind: char_literal]
---
id: rust-index-into-empty
language: rust
message: "`$LIST` is indexed while it is still empty"
note: "`with_capacity` reserves room but adds no elements, so this panics."
metadata:
  severity: high
  category: correctness
  fix: Use `push`, or start from `vec![value; length]`.
rule:
  kind: index_expression
  all:
    - inside: {kind: assignment_expression, field: left}
    - has: {nthChild: 1, kind: identifier, pattern: $LIST}
    - inside:
        stopBy: {kind: function_item}
        follows:
          stopBy: {matches: other-use}
          kind: let_declaration
          all:
            - has: {field: pattern, pattern: $LIST}
            - has: {field: value, regex: '^Vec(::<.*>)?::with_capacity\([^;]*\)$'}
        not: {matches: other-use}
utils:
  other-use:
    has: {stopBy: end, kind: identifier, pattern: $LIST, not: {inside: {kind: index_expression}}}
