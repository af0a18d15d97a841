id: csharp-async-void
language: csharp
message: "`async void` code cannot be awaited"
note: Its caller carries on before it has finished, and an exception in it ends the process.
metadata:
  severity: medium
  category: correctness
  fix: Return `Task`, and await it. In place of `ForEach`, write a `foreach` loop.
  aliases: VSTHRD100 S3168
  first_line: true
rule:
  any:
    - kind: predefined_type
      regex: ^void$
      inside:
        any: [kind: method_declaration, kind: local_function_statement]
        all:
          - has: {kind: modifier, regex: ^async$}
          - has: {field: name, pattern: $NAME}
          # Event handlers and callbacks have to be void.
          - not:
              any:
                - has: {kind: modifier, regex: ^(override|partial)$}
                - has: {field: parameters, regex: 'Args|\bsender\b|^\(object\?? \w+\)$'}
                - has: {field: name, regex: '^On[A-Z]|_|^(Start|Awake|Update|Execute|Dispose)$|Handle|Callback|Forget'}
                - has: {field: body, has: {kind: try_statement, has: {kind: catch_clause}}}
                - inside: {has: {stopBy: end, kind: identifier, pattern: $NAME, inside: {any: [kind: argument, kind: assignment_expression]}}}
    - kind: lambda_expression
      regex: ^async\b
      inside: {kind: argument, inside: {follows: {regex: '\.ForEach$|^Parallel\.For$'}}}
---
id: csharp-task-not-awaited
language: csharp
message: Task is not awaited
note: The code carries on before the work is done, and an exception in it goes unseen.
metadata:
  severity: medium
  category: correctness
  fix: Await it. If it is meant to run on its own, assign it to `_`.
  aliases: CS4014 VSTHRD110
  first_line: true
rule:
  kind: invocation_expression
  inside: {kind: expression_statement, not: {inside: {stopBy: end, kind: ERROR}}}
  has:
    field: function
    any:
      - regex: '^Task\.(Delay|WhenAll|WhenAny)$|^File\.\w+Async$|\.SaveChangesAsync$'
      - all:
          - {kind: identifier, pattern: $NAME}
          # Where nothing can be awaited, the work is often meant to run on by itself.
          - any: [matches: in-async-code, regex: Async$]
          - inside:
              stopBy: end
              kind: declaration_list
              has: {kind: method_declaration, all: [has: {field: name, pattern: $NAME}, has: {field: returns, matches: task}]}
              not: {has: {kind: method_declaration, all: [has: {field: name, pattern: $NAME}, not: {has: {field: returns, matches: task}}]}}
      - regex: '^[\w.]+\.\w+Async(<.*>)?$'
        # These are older or other kinds of call, which return no task.
        not: {regex: '\.(RunWorker|Cancel|Returns|Throws|Invoke|Download\w+|Upload\w+|Load\w*Scene|Use\w*)Async$|(?i)mock|substitute|socket'}
        matches: in-async-code
utils:
  in-async-code:
    inside:
      stopBy: {any: [kind: method_declaration, kind: lambda_expression, kind: local_function_statement]}
      has: {kind: modifier, regex: ^async$}
  task: {regex: '^(Value)?Task(<.*>)?$'}
---
id: csharp-blocking-wait
language: csharp
message: A thread is blocked where it could await
note: The thread is held while it waits. Under load that starves the pool, and with a UI's context it deadlocks.
metadata:
  severity: medium
  category: correctness
  fix: Use `await`, with `Task.Delay` in place of `Thread.Sleep`.
  aliases: VSTHRD002 VSTHRD103 CA1849
rule:
  any:
    - {kind: invocation_expression, has: {field: function, regex: '^(Thread\.Sleep|Task\.WaitAll)$'}, matches: in-async-code}
    - kind: member_access_expression
      regex: '\.(Result|Wait|GetAwaiter)$'
      all:
        - has: {field: expression, matches: starts-a-task}
        - any:
            - matches: in-async-code
            # `GetAwaiter().GetResult()` is how code that cannot be async says that it knows.
            - not: {regex: 'GetAwaiter$|^Task\.Run'}
              inside: {stopBy: end, kind: method_declaration, not: {any: [has: {kind: modifier, regex: ^override$}, has: {field: name, regex: ^(Main|Dispose)$}]}}
    - kind: member_access_expression
      regex: '^\w+\.(Result|Wait)$'
      all:
        - matches: in-async-code
        - has: {field: expression, pattern: $TASK}
        - inside:
            stopBy: end
            kind: method_declaration
            not: {regex: 'When(All|Any)|IsCompleted|\.Status\b'}
            all:
              - has: {stopBy: end, kind: variable_declarator, all: [has: {field: name, pattern: $TASK}, has: {matches: starts-a-task}]}
              - not: {has: {stopBy: end, kind: await_expression, has: {stopBy: end, pattern: $TASK}}}
utils:
  starts-a-task: {kind: invocation_expression, has: {field: function, regex: 'Async(<.*>)?$|^Task\.(Run|Delay|WhenAll)$'}}
  in-async-code:
    inside:
      stopBy: {any: [kind: method_declaration, kind: lambda_expression, kind: local_function_statement, kind: anonymous_method_expression]}
      has: {kind: modifier, regex: ^async$}
---
id: csharp-public-lock
language: csharp
message: Lock is on `this` or on a type
note: Any other code can take the same lock, and so deadlock with this.
metadata:
  severity: low
  category: correctness
  fix: Lock on a `private readonly` field.
  aliases: CA2002 S2551
  first_line: true
rule:
  kind: lock_statement
  regex: '^lock\s*\((this\)|typeof\()'
---
id: csharp-null-task
language: csharp
message: Null is returned in place of a task
note: Awaiting it throws NullReferenceException.
metadata:
  severity: high
  category: correctness
  fix: Return `Task.CompletedTask` or `Task.FromResult`.
  aliases: VSTHRD114
rule:
  kind: return_statement
  regex: ^return null;$
  inside:
    stopBy: {any: [kind: method_declaration, kind: lambda_expression, kind: local_function_statement, kind: anonymous_method_expression]}
    kind: method_declaration
    all:
      - has: {field: returns, regex: '^Task(<.*>)?$'}
      - not: {has: {kind: modifier, regex: ^async$}}
      - not: {has: {field: name, regex: ^Try}}
      - not: {regex: '#if'}
---
id: csharp-useless-lock
language: csharp
message: Lock is on a new object or a string
note: A new object excludes nobody, and a string is shared with unrelated code.
metadata:
  severity: high
  category: correctness
  fix: Lock on a `private readonly` field.
  first_line: true
rule:
  kind: lock_statement
  any:
    - has: {any: [kind: object_creation_expression, kind: string_literal]}
    - all:
        - has: {kind: identifier, pattern: $NAME}
        - inside: {kind: block, inside: {kind: method_declaration, not: {regex: '=>|delegate'}}}
        - follows: {stopBy: end, kind: local_declaration_statement, regex: '= new( object)?\(\);$', has: {has: {has: {field: name, pattern: $NAME}}}}
---
id: csharp-lock-not-released
language: csharp
message: "`$LOCK` is released outside a `finally`"
note: An exception or an early return before the release leaves it held, and every later caller waits for ever.
metadata:
  severity: medium
  category: correctness
  fix: Put the work in `try`, and the release in `finally`.
rule:
  kind: expression_statement
  all:
    - has: {any: [pattern: await $LOCK.WaitAsync($$$), pattern: $LOCK.Wait(), pattern: $LOCK.WaitOne(), pattern: Monitor.Enter($LOCK)]}
    - precedes:
        stopBy: {kind: try_statement}
        regex: '\b(await|return|throw) |\breturn;'
        not: {any: [kind: try_statement, kind: comment, regex: '\.(Release\w*|Exit)\(']}
        precedes: {stopBy: end, kind: expression_statement, has: {any: [pattern: $LOCK.Release(), pattern: $LOCK.ReleaseMutex(), pattern: Monitor.Exit($LOCK)]}}
---
id: csharp-shared-between-threads
language: csharp
message: "`$NAME` is changed by several threads at once"
note: The rounds of a parallel loop run together, so updates are lost and a list is corrupted.
metadata:
  severity: high
  category: correctness
  fix: Use `Interlocked`, a concurrent collection or a `lock`.
rule:
  kind: expression_statement
  all:
    - has: {any: [pattern: $NAME++, pattern: $NAME += $_, pattern: $NAME.Add($$$)]}
    - inside:
        stopBy: {kind: lock_statement}
        kind: invocation_expression
        regex: '^Parallel\.For'
        not: {regex: 'Monitor\.|\.Wait\w*\(|MaxDegreeOfParallelism = 1\b'}
        inside:
          stopBy: {kind: block}
          follows:
            stopBy: end
            kind: local_declaration_statement
            regex: '^(var|int|long|double|decimal) \w+ = [\d.]+\w?;|^(var \w+ = new )?(List|Dictionary|HashSet)<'
            has: {has: {has: {field: name, pattern: $NAME}}}
