id: rust-sql-injection
language: rust
message: SQL built by string formatting
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Use placeholders, and bind the values.
rule:
  any:
    - kind: macro_invocation
      all:
        - has: {field: macro, regex: ^format$}
        - has:
            kind: token_tree
            has:
              any: [kind: string_literal, kind: raw_string_literal]
              all:
                - any:
                    - {matches: statement, regex: '(^|[^$?])\{[a-z_\d]*\}'}
                    - regex: '^"\s*(AND|OR|WHERE) [\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''?%?\{[a-z_\d]*\}'
    - kind: binary_expression
      all:
        - has: {field: right, regex: '^&?[a-z]'}
        - has: {field: left, kind: call_expression, matches: statement}
  not: {regex: (?i)placeholder}
utils:
  statement:
    all:
      - regex: '(?is)^(r|\w+::from)?\W*(select\s.*\sfrom\b|(insert\s+into|update\s.*\sset|delete\s+from|drop\s+table)\s)'
      - regex: SELECT|INSERT|UPDATE|DELETE|DROP|\*|(?i:\swhere\s.*=|\svalues\s*\()
---
id: rust-command-injection
language: rust
message: Shell command built from a variable
note: The command is built at run time and given to a shell, so a value with `;` or `$(...)` in it runs as a command.
metadata:
  severity: high
  category: security
  fix: Run the program directly, with each argument on its own.
rule:
  kind: call_expression
  any:
    - all:
        - has: {field: function, regex: '(?s)Command::new\("[\w/]*(sh|cmd)"\)\s*\.arg\("(-c|/C)"\)\s*\.arg$'}
        - has: {field: arguments, not: {regex: '^\(\s*r?#*"'}}
    - all:
        - has: {field: function, regex: '(?s)Command::new\("[\w/]*(sh|cmd)"\)\s*\.args$'}
        - has: {field: arguments, regex: '\["(-c|/C)",\s*[&a-z]'}
  not:
    has: {field: arguments, has: {stopBy: {any: [kind: macro_invocation, kind: call_expression]}, matches: fixed}}
utils:
  fixed:
    all:
      - {kind: identifier, pattern: $NAME}
      - inside: {any: [kind: arguments, kind: array_expression, kind: reference_expression]}
      - inside:
          stopBy: {kind: function_item}
          follows:
            stopBy: {kind: let_declaration, has: {field: pattern, pattern: $NAME}}
            all: [has: {field: pattern, pattern: $NAME}, has: {field: value, kind: string_literal}]
            not: {has: {kind: mutable_specifier}}
---
id: rust-tls-verification-off
language: rust
message: Certificate verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
rule:
  kind: field_identifier
  any:
    - regex: ^danger_accept_invalid_(certs|hostnames)$
      inside: {kind: field_expression, precedes: {kind: arguments, regex: ^\(true\)$}}
    - regex: ^set_verify$
      inside: {kind: field_expression, precedes: {kind: arguments, regex: SslVerifyMode::NONE\)$}}
---
id: rust-weak-password-hash
language: rust
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: "Use a password hash: Argon2, scrypt or bcrypt."
rule:
  any:
    - kind: call_expression
      all:
        - has: {field: function, regex: (md5::compute|(Md5|Sha1|Sha256)::digest)$}
        - has: {field: arguments, regex: (?i)passw}
    # A macro's arguments are not parsed, so they are read as text.
    - kind: macro_invocation
      regex: '^format!\("\{:x\}",\s*(md5::compute|(Md5|Sha1|Sha256)::digest)\([^)]*passw'
    - kind: call_expression
      all:
        - has: {field: arguments, regex: '^\(&?[a-z_.]*passw'}
        - pattern: $HASHER.update($_)
        - inside:
            follows:
              stopBy: end
              all: [has: {field: pattern, pattern: $HASHER}, has: {field: value, regex: '(Md5|Sha1|Sha256)::new\(\)$'}]
---
id: rust-world-writable
language: rust
message: File is made writable by everyone
note: Every user of the machine can change this file.
metadata:
  severity: medium
  category: security
  fix: Use `0o600` or `0o644`.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: (set_mode|from_mode)$}
    - has: {field: arguments, regex: '^\(0o(777|666)\)$'}
---
id: rust-uninitialised-memory
language: rust
message: Uninitialised memory is treated as a value
note: This is undefined behaviour, and can expose old data.
metadata:
  severity: high
  category: security
  fix: Initialise it, or keep it as `MaybeUninit` until it is written.
  aliases: uninit_assumed_init uninit_vec invalid_value
rule:
  any:
    - {kind: call_expression, regex: '^(std::|core::)?mem::uninitialized(::<.*>)?\(\)$'}
    - kind: call_expression
      regex: 'MaybeUninit(::<.*>)?::uninit\(\)\.assume_init\(\)$'
      not: {inside: {stopBy: end, kind: let_declaration, has: {field: type, regex: MaybeUninit}}}
    - pattern: $VECTOR.set_len($_)
      inside:
        stopBy: {kind: function_item}
        follows: {kind: let_declaration, regex: 'Vec(::<.*>)?::with_capacity', has: {field: pattern, pattern: $VECTOR}}
        not: {regex: '(?s);.*\.set_len'}
---
id: rust-dangling-pointer
language: rust
message: Pointer into a temporary
note: The string is freed at the end of the statement, and the pointer then dangles.
metadata:
  severity: high
  category: security
  fix: Keep the `CString` in a variable for as long as the pointer is used.
  aliases: dangling_pointers_from_temporaries
rule:
  kind: let_declaration
  has: {field: value, regex: '(?s)^CString::new\(.*\)\s*(\.unwrap\(\)|\.expect\(.*\)|\?)\s*\.as_ptr\(\)$'}
