id: py-missing-await
language: python
message: Coroutine is never awaited
note: Calling an `async def` only creates a coroutine, which is always true. Its body does not run until it is awaited.
metadata:
  severity: high
  category: correctness
  fix: Put `await` in front of the call, or hand it to `asyncio.create_task` or `asyncio.run`.
rule:
  kind: call
  inside:
    any:
      - kind: expression_statement
      - kind: not_operator
      - kind: if_statement
      - kind: elif_clause
      - kind: while_statement
  any:
    - pattern: asyncio.sleep($$$)
    - all:
        - has: {field: function, kind: identifier, pattern: $NAME}
        - inside: {stopBy: end, kind: module, has: {matches: coroutine}}
        - not:
            inside:
              stopBy: end
              kind: function_definition
              has:
                stopBy: end
                any:
                  - {kind: function_definition, has: {field: name, pattern: $NAME}}
                  - {kind: assignment, has: {field: left, pattern: $NAME}}
                  - {kind: parameters, has: {stopBy: end, kind: identifier, pattern: $NAME}}
    - all:
        - pattern: self.$NAME($$$)
        - inside:
            stopBy: {kind: class_definition}
            kind: class_definition
            has: {field: body, has: {matches: coroutine}}
utils:
  coroutine:
    kind: function_definition
    all:
      - has: {field: name, pattern: $NAME}
      - regex: ^async
