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
    - pattern: {context: "func f() { fmt.Sprintf($QUERY, $$$) }", selector: call_expression}
      not: {regex: (?i)placeholder|quote}
    - kind: binary_expression
      regex: '(?is)^\W*(select\s.*\sfrom\b|insert\s+into\s|update\s.*\sset\s|delete\s+from\s|drop\s+table\s)'
      has: {stopBy: end, kind: identifier}
      not: {any: [inside: {kind: binary_expression}, inside: {kind: const_spec}, regex: (?i)placeholder|quote]}
constraints:
  QUERY:
    all: [regex: '(?is)^\W*(select\s.*\sfrom\b|insert\s+into\s|update\s.*\sset\s|delete\s+from\s|drop\s+table\s)', regex: '%[sv]']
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
id: go-path-traversal
language: go
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Use `os.OpenInRoot`, or check the name with `filepath.IsLocal`.
  aliases: gosec G304
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^((os|ioutil)\.(Open|OpenFile|Create|ReadFile|WriteFile|Remove|RemoveAll)|http\.ServeFile)$}
    - has: {field: arguments, regex: '\.(URL\.Query\(\)\.Get|FormValue|PathValue)\(', not: {regex: \.Base\(}}
---
id: go-reflected-xss
language: go
message: Request data is sent back as HTML
note: Text from the request goes into the page unescaped, so a crafted link runs script in the visitor's browser.
metadata:
  severity: high
  category: security
  fix: Render it with `html/template`, or escape it with `html.EscapeString`.
  aliases: gosec G203
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^(fmt\.Fprint(f|ln)?|w\.Write|io\.WriteString|template\.HTML)$}
    - regex: ^[\w.]+\(w,|^w\.|^template
    - has: {field: arguments, regex: '\.(URL\.Query\(\)\.Get|FormValue|PathValue)\(', not: {regex: Escape}}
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
