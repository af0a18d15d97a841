id: py-weak-password-hash
language: python
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: Use `hashlib.scrypt`, Argon2 or bcrypt.
  aliases: S324 B324
rule:
  kind: call
  all:
    - has: {field: function, regex: ^(hashlib\.)?(md5|sha1)$}
    - has: {field: arguments, regex: (?i)passw}
---
id: py-weak-random
language: python
message: Secret made with the random module
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use the `secrets` module.
  aliases: S311 B311
rule:
  kind: call
  has: {field: function, regex: ^random\.(choices?|randint)$}
  inside:
    stopBy: end
    any:
      - {kind: assignment, has: {field: left, regex: '(?i)(token|secret|password|otp)$'}}
      - kind: function_definition
        has: {field: name, regex: '(?i)^(gen|make|new|create)\w*(token|secret|password|otp)$'}
---
id: py-unverified-token
language: python
message: Token is decoded without checking its signature
note: Anyone can write a token that says whatever they like.
metadata:
  severity: high
  category: security
  fix: Pass the key and the algorithms, and leave verification on.
rule:
  kind: pair
  regex: '^.verify_signature.\s*:\s*False$'
---
id: py-tls-verification-off
language: python
message: Certificate verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
rule:
  kind: assignment
  regex: '\.verify_mode\s*=\s*ssl\.CERT_NONE$'
  not: {inside: {stopBy: end, kind: if_statement}}
