id: go-sql-injection
language: go
message: SQL built by joining strings
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Use placeholders, and pass the values as parameters.
  aliases: gosec G201 G202
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: ^fmt\.Sprintf$}
        - any:
            - has: {field: arguments, has: {nthChild: 1, matches: statement, regex: '%[sv]'}}
            - regex: '^[^"]*"\s*(AND|OR|WHERE) [\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''?(%%)?%[sv]'
            - {regex: '^[^"]*"[\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''?(%%)?%[sv]', matches: given-to-builder}
    - kind: binary_expression
      all:
        - not: {inside: {any: [kind: binary_expression, {kind: expression_list, inside: {kind: const_spec}}]}}
        - any:
            - matches: statement
            - regex: '^"\s*(AND|OR|WHERE) [\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''?%?" ?\+'
            - {regex: '^"[\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''?%?" ?\+', matches: given-to-builder}
        - has: {stopBy: end, kind: identifier}
  not: {regex: (?i)placeholder|quote}
utils:
  statement:
    all:
      - regex: '(?is)^\W*(select\s.*\sfrom\b|insert\s+into\s|update\s.*\sset\s|delete\s+from\s|drop\s+table\s)'
      - regex: SELECT|INSERT|UPDATE|DELETE|DROP|\*|(?i:\swhere\s.*=|\svalues\s*\()
  given-to-builder: {nthChild: 1, inside: {kind: argument_list, follows: {regex: \.(Where|Or|Having)$}}}
---
id: go-command-injection
language: go
message: Shell command built from a variable
note: The command is built at run time and given to a shell, so a value with `;` or `$(...)` in it runs as a command.
metadata:
  severity: high
  category: security
  fix: Run the program directly, with each argument on its own.
  aliases: gosec G204
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^exec\.Command(Context)?$}
    - has:
        field: arguments
        has:
          not: {any: [kind: interpreted_string_literal, kind: raw_string_literal]}
          regex: \w
          follows:
            stopBy: {regex: \w}
            regex: ^"(-c|/[cC])"$
            follows: {stopBy: {regex: \w}, regex: '(sh|cmd|cmd\.exe)"$'}
    - not: {has: {field: arguments, has: {matches: fixed, follows: {stopBy: {regex: \w}, regex: '^"(-c|/[cC])"$'}}}}
utils:
  fixed:
    all:
      - {kind: identifier, pattern: $NAME}
      - inside:
          stopBy: end
          follows:
            stopBy: end
            any: [matches: literal, {kind: const_declaration, has: {has: {field: name, pattern: $NAME}}}]
      - not:
          inside:
            stopBy: end
            any: [kind: function_declaration, kind: method_declaration]
            has: {stopBy: end, kind: assignment_statement, has: {field: left, has: {pattern: $NAME}}}
  literal:
    kind: short_var_declaration
    all:
      - has: {field: left, has: {pattern: $NAME}}
      - has: {field: right, regex: '^("[^"]*"|`[^`]*`)$'}
---
id: go-tls-verification-off
language: go
message: Certificate or host verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
  aliases: gosec G402
rule:
  any:
    - {kind: keyed_element, regex: '^InsecureSkipVerify:\s*true$'}
    - kind: assignment_statement
      regex: ^\S+\.InsecureSkipVerify = true$
      not: {inside: {stopBy: end, any: [kind: if_statement, kind: expression_case]}}  # The user's own choice.
    - {kind: call_expression, regex: ^ssh\.InsecureIgnoreHostKey\(\)$}
---
id: go-weak-cipher
language: go
message: Broken cipher
note: DES and RC4 can be broken.
metadata:
  severity: medium
  category: security
  fix: Use AES-GCM or ChaCha20-Poly1305.
  aliases: gosec G401 G405
rule:
  kind: call_expression
  has: {field: function, regex: ^(des|rc4)\.NewCipher$}
---
id: go-weak-password-hash
language: go
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: "Use a password hash: Argon2, scrypt or bcrypt."
  aliases: gosec G401
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^(md5\.Sum|sha1\.Sum|sha256\.Sum256)$}
    - has: {field: arguments, regex: (?i)passw}
---
id: go-weak-random
language: go
message: Secret made with math/rand
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use `crypto/rand`.
  aliases: gosec G404
rule:
  kind: call_expression
  has: {field: function, regex: ^rand\.(Intn|IntN|Int31n?|Int63n?|Uint32|Uint64)$}
  inside:
    stopBy: end
    any:
      - {kind: short_var_declaration, has: {field: left, regex: '(?i)token|secret|password|nonce|salt|session_?id|api_?key|otp'}}
      - {kind: function_declaration, has: {field: name, regex: '(?i)token|secret|password|nonce|salt|session_?id|api_?key|otp'}}
---
id: go-world-writable
language: go
message: File is made writable by everyone
note: Every user of the machine can change this file.
metadata:
  severity: medium
  category: security
  fix: Use `0o600` or `0o644`.
  aliases: gosec G302 G306
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^(os|ioutil)\.(Chmod|WriteFile|OpenFile)$}
    - any:
        - has: {field: arguments, has: {kind: int_literal, regex: ^0o?777$}}
        - {regex: ^os\.Chmod, has: {field: arguments, has: {kind: int_literal, regex: ^0o?666$}}}
