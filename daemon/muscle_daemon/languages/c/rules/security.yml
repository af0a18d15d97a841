# C is read with C++'s grammar, since a `.h` file may hold either. Macros leave ERROR nodes in valid
# code, so no rule reports them, and a rule that such a node could mislead keeps away from it.
id: c-format-string
language: cpp
message: "`$FORMAT` is used as a format string"
note: A `%` in the text makes the call read or write memory that it was never given.
metadata:
  severity: high
  category: security
  fix: Pass `"%s"` as the format, and the text after it.
  aliases: clang-diagnostic-format-security
rule:
  kind: call_expression
  regex: '^(std::)?(\w{0,2}printf|syslog)\('
  all:
    - has: {field: arguments, has: {nthChild: {position: 1, reverse: true}, pattern: $FORMAT, matches: variable}}
    - any:
        - all: [has: {field: function, regex: '^(std::)?printf$'}, has: {field: arguments, not: {has: {nthChild: 2}}}]
        - all:
            - has: {field: function, regex: '^(std::)?(fprintf|sprintf|dprintf|syslog)$'}
            - has: {field: arguments, all: [has: {nthChild: 2}, not: {has: {nthChild: 3}}]}
        - all:
            - has: {field: function, regex: '^(std::)?snprintf$'}
            - has: {field: arguments, all: [has: {nthChild: 3}, not: {has: {nthChild: 4}}]}
    - not: {has: {stopBy: end, kind: ERROR}}
    - not: {inside: {stopBy: end, follows: {stopBy: end, kind: declaration, has: {matches: constant}}}}
    # The fmt library has a `printf` of its own, which checks its arguments.
    - not: {inside: {stopBy: end, kind: translation_unit, regex: '\bfmt::|FMT_'}}
utils:
  variable:
    any:
      - {kind: identifier, regex: '^[a-z]', not: {regex: '^k[A-Z]'}}
      - kind: field_expression
      - {kind: subscript_expression, regex: ^argv}
      - {kind: call_expression, regex: '^(std::)?getenv\(|\.(c_str|data|what)\(\)$'}
  constant:
    kind: init_declarator
    all:
      - has: {field: value, any: [kind: string_literal, kind: concatenated_string, kind: raw_string_literal]}
      - has: {field: declarator, has: {stopBy: end, pattern: $FORMAT}}
---
id: c-command-injection
language: cpp
message: Shell command built from a variable
note: A value with spaces or shell syntax in it changes what is run.
metadata:
  severity: high
  category: security
  fix: Start the program with `execv` or `posix_spawn`, with each argument on its own.
  aliases: cert-env33-c
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '^(std|)(::)?(system|_?popen)$'}
    - has:
        field: arguments
        has:
          nthChild: 1
          any:
            - regex: '^argv\['
            - {kind: call_expression, regex: '^\(', has: {stopBy: end, matches: joined}}
            - all:
                - any: [{kind: identifier, pattern: $COMMAND}, pattern: $COMMAND.str().c_str(), pattern: $COMMAND.c_str(), pattern: $COMMAND.data()]
                - inside: {stopBy: {kind: function_definition}, kind: function_definition, has: {stopBy: end, matches: builds}}
    - not: {inside: {stopBy: end, kind: function_definition, regex: '(?i)(quote|escape|sanitiz|valid|is_?safe|allowed)\w*\('}}
utils:
  joined:
    kind: binary_expression
    all: [has: {field: operator, regex: '^\+$'}, has: {matches: text}, has: {stopBy: end, kind: string_literal}]
  text:
    any: [kind: identifier, kind: field_expression, kind: subscript_expression, {kind: call_expression, regex: '^[\w.]+\.(c_str|string)\(\)$'}]
    regex: '^[a-z]'
    not: {regex: '^k[A-Z]'}
  builds:
    any:
      - kind: call_expression
        all:
          - has: {field: arguments, has: {nthChild: 1, any: [pattern: $COMMAND, {kind: pointer_expression, has: {pattern: $COMMAND}}]}}
          - any:
              - regex: '(?s)^(std::)?(a?sprintf|snprintf)\(.*%s.*",(.*,)?\s*[a-z]'
              - regex: '^(std::)?str[nl]?cat\([^,]*,\s*[a-z]'
      - kind: init_declarator
        all:
          - has: {field: declarator, pattern: $COMMAND}
          - has: {field: value, any: [matches: joined, {kind: binary_expression, has: {stopBy: end, matches: joined}}, regex: '^(std|fmt)::format\(']}
      - kind: assignment_expression
        all:
          - has: {field: left, pattern: $COMMAND}
          - any:
              - has: {stopBy: end, matches: joined}
              - all: [has: {field: operator, regex: '^\+=$'}, has: {field: right, matches: text}]
      - kind: binary_expression
        regex: '^\w+ << "[^"]*" << [a-z]'
        has: {field: left, has: {field: left, pattern: $COMMAND}}
---
id: c-sql-injection
language: cpp
message: SQL built by joining strings
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Prepare the statement with placeholders, and bind the values.
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: '^(std::)?(a?sprintf|snprintf|sqlite3_mprintf|g_strdup_printf)$|^(std|fmt)::format$'}
        - has:
            field: arguments
            has:
              any: [kind: string_literal, kind: concatenated_string]
              matches: statement
              regex: '''(%%?)?(%s|\{\})|(?i:\bwhere\s.*(=|like)\s*%s)'
    - kind: binary_expression
      not: {inside: {kind: binary_expression}}
      matches: statement
      regex: '(''%?|(?i:\bwhere\s.*(=|like))\s*)"\)?\s*(\+|<<)\s*[a-z]\w*([^\w:(]|$)'
  not: {inside: {stopBy: end, kind: function_definition, regex: '(?i)escape|quote'}}
utils:
  statement:
    regex: '(?is)^[\w:( <]*"\s*(select\s.*\sfrom\b|insert\s+(or \w+ )?into\s|update\s.*\sset\s|delete\s+from\s)'
---
id: c-tls-verification-off
language: cpp
message: Certificate or host verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
rule:
  kind: call_expression
  any:
    - regex: '^curl_easy_setopt\([^,]*,\s*CURLOPT_SSL_VERIFY(PEER|HOST),\s*(0L?|false|FALSE)\)$'
    - regex: '^SSL_(CTX_)?set_verify\([^,]*,\s*SSL_VERIFY_NONE\b|^[\w.>-]+set_verify_mode\([\w:]*verify_none\)$'
      # A server that asks its clients for no certificate is the usual case.
      not: {inside: {stopBy: end, kind: function_definition, regex: '(?i)server_method|accept|VERIFY_PEER'}}
  # Under a condition, it is an option that the user has chosen.
  not: {inside: {stopBy: end, any: [kind: case_statement, {kind: if_statement, has: {field: condition, regex: '(?i)secure|verif|ssl|tls|cert'}}]}}
---
id: c-weak-random
language: cpp
message: Secret made with `rand`
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use `getrandom`, `arc4random_buf` or your TLS library's generator.
  aliases: cert-msc30-c cert-msc50-cpp
rule:
  kind: call_expression
  regex: '^(std::)?(rand|random|[lm]rand48)\(\)$'
  inside:
    stopBy: {kind: function_definition}
    any:
      - {kind: init_declarator, has: {field: declarator, matches: secret}}
      - {kind: assignment_expression, has: {field: left, matches: secret}}
      - {kind: function_definition, has: {field: declarator, regex: '(?i)^[^(]*(gen|make|new|create|random|issue)[^(]*(token|secret|passw|nonce|salt|session_?(id|key)|api_?key|otp)'}}
utils:
  secret: {regex: '(?i)^[^\[(]*(token|secret|passw|nonce|salt|session_?(id|key)|api_?key|\botp\b|\biv\b)'}
---
id: c-insecure-temporary-file
language: cpp
message: Temporary file is named before it is created
note: Another user can create that name first, as a link to a file of yours.
metadata:
  severity: medium
  category: security
  fix: Use `mkstemp` or `tmpfile`.
  aliases: mktemp
rule:
  kind: call_expression
  has: {field: function, regex: '^(std::)?(tmpnam|tempnam|mktemp)$'}
---
id: c-world-writable
language: cpp
message: File is made writable by everyone
note: Any user of the machine can replace what is in it.
metadata:
  severity: medium
  category: security
  fix: Give write access to the owner alone, as with 0644 or 0600.
rule:
  kind: call_expression
  regex: '^(::)?f?chmod\([^,]*,\s*0[0-7][0-7][2367]\)$'
---
id: c-weak-password-hash
language: cpp
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: "Use a password hash: Argon2, scrypt or bcrypt."
rule:
  kind: call_expression
  regex: '^((MD5|SHA1|SHA256)\(|(MD5|SHA1)_Update\([^,]*,)[^,]*(?i:passw)'
---
id: c-weak-cipher
language: cpp
message: Broken cipher or mode
note: DES and RC4 can be broken, and ECB mode shows patterns in the data.
metadata:
  severity: medium
  category: security
  fix: Use `EVP_aes_256_gcm`.
rule:
  kind: call_expression
  regex: '^EVP_(des_(cbc|ecb)|rc4|rc2_\w+|aes_\d+_ecb)\(\)$'
  inside: {kind: argument_list, follows: {regex: ^EVP_EncryptInit}}
