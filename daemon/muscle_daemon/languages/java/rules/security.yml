id: java-sql-injection
language: java
message: SQL built by joining strings
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Use a `PreparedStatement` with placeholders.
rule:
  any:
    - kind: binary_expression
      all:
        - not: {inside: {kind: binary_expression}}
        - any:
            - matches: statement
            - regex: '^"\s*(AND|OR|WHERE) [\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''?%?"\s*\+\s*[a-z]'
            - regex: '^"(from|FROM) [A-Z]\w* (\w+ )?(where|WHERE) [^"]*(=|like|LIKE) ?''?%?"\s*\+\s*[a-z]'
        - has: {stopBy: end, matches: variable}
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^(format|formatted)$}
        - any: [has: {matches: template}, has: {field: arguments, has: {matches: template}}]
        - has: {field: arguments, has: {stopBy: end, matches: variable}}
    # A value appended straight after a clause's opening quote.
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^append$}
        - has: {field: arguments, regex: '^\([a-z]'}
        - has:
            field: object
            has: {field: arguments, regex: '\b(AND|OR|WHERE) [\w.]+ ?(=|LIKE) ?''%?"\)$'}
  not: {regex: (?i)placeholder}
utils:
  variable: {kind: identifier, regex: '^[a-z]'}
  template: {kind: string_literal, regex: '%s', matches: statement}
  statement:
    all:
      - regex: '(?is)^\W*(select\s.*\sfrom\b|insert\s+into\s|update\s.*\sset\s|delete\s+from\s|drop\s+table\s)'
      - regex: SELECT|INSERT|UPDATE|DELETE|DROP|\*|(?i:\swhere\s.*=|\svalues\s*\()
---
id: java-command-injection
language: java
message: Command built from a variable
note: A value with spaces or shell syntax in it changes what is run.
metadata:
  severity: high
  category: security
  fix: Use `ProcessBuilder` with each argument on its own, and no shell.
rule:
  any:
    - kind: method_invocation
      regex: '^(Runtime\.getRuntime\(\)|runtime|rt)\s*\.exec\('
      all:
        - has: {field: name, regex: ^exec$}
        - has: {field: arguments, has: {nthChild: 1, any: [matches: built, matches: built-earlier]}}
    - any: [kind: object_creation_expression, kind: array_creation_expression]
      all:
        - regex: '^new (ProcessBuilder\(|String\[\]\s*\{)\s*"[\w/]*(sh|cmd|cmd\.exe)",'
        - regex: '^[^,]*,\s*"(-c|/[cC])",\s*("[^"]*"\s*\+\s*)?[a-z]'
utils:
  built:
    any:
      - {kind: binary_expression, has: {stopBy: end, kind: identifier, regex: '^[a-z]'}}
      - {kind: method_invocation, regex: ^String\.format|getParameter}
  built-earlier:
    all:
      - {kind: identifier, pattern: $NAME}
      - inside:
          stopBy: {kind: method_declaration}
          follows:
            stopBy: end
            has: {all: [has: {field: name, pattern: $NAME}, has: {field: value, matches: built}]}
---
id: java-unsafe-deserialization
language: java
message: Java deserialization of a stream
note: A crafted stream can run code, through any class on the class path.
metadata:
  severity: medium
  category: security
  fix: Use a data format such as JSON, or set an `ObjectInputFilter`.
rule:
  kind: object_creation_expression
  has: {field: type, regex: ^(java\.io\.)?(ObjectInputStream|XMLDecoder)$}
  not: {inside: {stopBy: end, kind: method_declaration, regex: ObjectInputFilter}}
---
id: java-xml-external-entities
language: java
message: XML parser resolves external entities
note: A document can make the parser read local files or call other servers.
metadata:
  severity: medium
  category: security
  fix: Set the feature `disallow-doctype-decl` on the factory.
rule:
  kind: method_invocation
  regex: ^(DocumentBuilderFactory|SAXParserFactory|XMLInputFactory)\.newInstance\(\)$
  inside:
    stopBy: end
    kind: method_declaration
    regex: \.(parse|createXML\w+)\(
    not: {regex: \.set(Feature|Property|Attribute)\(}
---
id: java-weak-cipher
language: java
message: Broken cipher or mode
note: DES and RC4 can be broken, and ECB mode, which plain "AES" selects, shows patterns in the data.
metadata:
  severity: medium
  category: security
  fix: Use `AES/GCM/NoPadding`.
rule:
  kind: method_invocation
  regex: 'Cipher\.getInstance\("(DES[^"]*|RC[24][^"]*|AES|AES/ECB[^"]*)"\)$'
---
id: java-weak-password-hash
language: java
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: "Use a password hash: Argon2, scrypt or bcrypt."
rule:
  kind: method_invocation
  regex: '^MessageDigest\.getInstance\("(MD5|SHA-?1)"\)$'
  inside: {stopBy: end, kind: method_declaration, regex: (?i)passw}
---
id: java-tls-verification-off
language: java
message: Certificate or host verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
  first_line: true
rule:
  any:
    - kind: method_declaration
      all:
        - has: {field: name, regex: ^checkServerTrusted$}
        - has: {field: body, not: {has: {not: {any: [kind: line_comment, kind: block_comment, regex: '^[{}]$']}}}}
    - kind: method_invocation
      all:
        - has: {field: name, regex: '[hH]ostnameVerifier$'}
        - has: {field: arguments, regex: '->\s*true\)$|NoopHostnameVerifier|ALLOW_ALL'}
---
id: java-weak-random
language: java
message: Secret made with java.util.Random
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use `SecureRandom`.
rule:
  any: [pattern: new Random($$$), pattern: Math.random()]
  inside:
    stopBy: end
    any: [kind: variable_declarator, kind: method_declaration]
    has: {field: name, regex: '(?i)token|secret|password|nonce|salt|session_?id|api_?key|otp'}
