id: ruby-mass-assignment
language: ruby
message: Every parameter of the request is permitted
note: A visitor can set any attribute, such as `admin`.
metadata:
  severity: high
  category: security
  fix: List the attributes in `permit`.
  first_line: true
rule:
  kind: call
  regex: '^params\b'
  has: {field: method, regex: '^(permit!|to_unsafe_h(ash)?)$'}
  inside:
    any:
      - {kind: argument_list, follows: {regex: '^(new|create!?|update!?|update_attributes!?|assign_attributes|build)$'}}
      - {kind: body_statement, inside: {kind: method, has: {field: name, regex: _params$}}, regex: '^params(\.require|\[)'}
---
id: ruby-csrf-protection-off
language: ruby
message: Forgery protection is off for the whole application
note: Any other site can make a visitor's browser submit your forms.
metadata:
  severity: medium
  category: security
  fix: Skip it only for the actions that are authenticated by a token.
  first_line: true
rule:
  any: [kind: call, kind: identifier]
  regex: '^(skip_before_action[ (]:verify_authenticity_token\)?|skip_forgery_protection)$'
  inside: {kind: body_statement, inside: {kind: class, has: {field: name, regex: ^ApplicationController$}}}
---
id: ruby-weak-password-hash
language: ruby
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: Use `has_secure_password`, or BCrypt.
  first_line: true
rule:
  kind: call
  all:
    - has: {field: receiver, regex: 'Digest::(MD5|SHA\d+)$'}
    - has: {field: method, regex: digest$}
    - has: {field: arguments, regex: '(?i)pass(word|wd)\b', not: {regex: '(?i)hash|digest|crypted|\}:#|join'}}
  # Looking a password up among leaked ones takes its SHA-1.
  not: {inside: {stopBy: end, kind: program, regex: '(?i)pwned|bcrypt'}}
---
id: ruby-weak-random
language: ruby
message: Secret made with a predictable generator
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use `SecureRandom`.
  first_line: true
rule:
  kind: call
  has: {field: method, regex: '^(rand|sample|shuffle)$'}
  not: {regex: 'SecureRandom|^[a-z_@]+s\.(sample|shuffle)$'}
  inside:
    stopBy: {any: [kind: method, kind: singleton_method]}
    any:
      - {any: [kind: assignment, kind: operator_assignment], has: {field: left, regex: &secret '(?i)token|secret|password|nonce|salt|session_?id|api_?key|(^|[_.@])otp|(reset|verification|confirmation)_?code'}}
      - {kind: pair, has: {field: key, regex: *secret}}
      - any: [kind: method, kind: singleton_method]
        has: {field: name, regex: '^(generate|create|make|new|random)\w*(token|secret|password|nonce|salt|api_key|otp)$'}
        not: {regex: SecureRandom}
---
id: ruby-tls-verification-off
language: ruby
message: Certificate or host verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
  first_line: true
rule:
  any:
    - {any: [kind: assignment, kind: pair], regex: '^[^\n]*verify_(mode|ssl)\W+OpenSSL::SSL::VERIFY_NONE$'}
    - {kind: pair, regex: '^:?(verify_ssl|ssl_verify_peer|ssl_verifypeer)(:| =>) false$|^:?ssl(:| =>) \{\s*:?verify(:| =>) false\s*\}$'}
    - {kind: assignment, regex: '\.ssl\.verify = false$'}
    - {kind: pair, regex: '^verify: false$', inside: {follows: {stopBy: end, regex: ^HTTParty$}}}
  # Under a condition, it is the user's own choice.
  not:
    inside:
      stopBy: {kind: method}
      any: [kind: if, kind: elsif, kind: unless, kind: if_modifier, kind: unless_modifier, kind: conditional]
      all:
        - any: [regex: VERIFY_PEER, has: {field: condition, regex: '(?i)verif|secure|cert|self_?signed|local|development|test|check'}]
---
id: ruby-weak-cipher
language: ruby
message: Broken cipher or mode
note: DES and RC4 can be broken, and ECB mode shows patterns in the data.
metadata:
  severity: medium
  category: security
  fix: Use `aes-256-gcm`.
  first_line: true
rule:
  kind: call
  regex: '(?i)^OpenSSL::Cipher(\.new\([''"](des|rc[24]|bf|[\w-]*-ecb)[^()]*\)|::(DES|RC4)\.new[^.]*|::AES\w*\.new\([^()]*ECB.?\))$'
---
id: ruby-signature-compared-directly
language: ruby
message: A signature is compared with `==`
note: The time that the comparison takes gives the right value away, byte by byte.
metadata:
  severity: medium
  category: security
  fix: Use `OpenSSL.secure_compare`.
  first_line: true
rule:
  kind: binary
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - any:
        - has: {matches: signature}
        - has:
            all:
              - {kind: identifier, pattern: $NAME}
              - inside: {stopBy: {kind: method}, follows: {stopBy: end, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: signature}]}}
utils:
  signature: {any: [kind: call, kind: string, kind: binary], regex: 'OpenSSL::HMAC\.\w*digest\([^\n]*[)"]$'}
---
id: ruby-jwt-not-verified
language: ruby
message: The token's signature is not checked
note: Anyone can write a token with any claims.
metadata:
  severity: high
  category: security
  fix: Pass the key, `true` and the algorithm.
  first_line: true
rule:
  kind: call
  all:
    - has: {field: receiver, regex: '^(::)?JWT$'}
    - has: {field: method, regex: ^decode$}
    - has: {field: arguments, has: {nthChild: 3, kind: 'false'}}
    # A first look often only finds out which key to verify with.
    - not: {inside: {stopBy: end, kind: program, regex: 'JWT\.decode\([^()]*, true|\bkid\b'}}
---
id: ruby-line-anchors-in-validation
language: ruby
message: The pattern's anchors match at every line
note: A value passes if any one of its lines does, so a newline smuggles anything in.
metadata:
  severity: medium
  category: security
  fix: Use `\A` and `\z`.
  first_line: true
rule:
  kind: regex
  regex: '^(/|%r.)\^.*\$.[imx]*$'
  inside:
    any:
      - kind: pair
        has: {field: key, regex: '^:?(with|format)$'}
        inside: {stopBy: {kind: call}, kind: call, regex: ^validates}
      - {any: [kind: binary, kind: call], regex: '^params\[[^\n]*([=!]~|\.match)'}
      - {kind: argument_list, inside: {regex: '^params\[[^\n]*\.match'}}
