id: php-weak-password-hash
language: php
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: Use `password_hash` and `password_verify`.
  first_line: true
rule:
  kind: function_call_expression
  regex: '(?i)^\\?(md5\(|sha1\(|hash\(\s*.(md5|sha-?(1|256|512)).\s*,)'
  has: {field: arguments, regex: '(?i)pass(word|wd)?\b|pwd\b', not: {regex: '(?i)hash|time\(|rand|uniqid|[''"]:[''"]|\{?:\{?\$'}}
  # Looking a password up among leaked ones takes its SHA-1.
  not: {inside: {stopBy: end, kind: program, regex: '(?i)pwned|password_(hash|verify)'}}
---
id: php-weak-random
language: php
message: Secret made with a predictable generator
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use `random_bytes` or `random_int`.
  first_line: true
rule:
  kind: function_call_expression
  has: {field: function, regex: '^\\?(rand|mt_rand|uniqid|str_shuffle|lcg_value)$'}
  inside:
    stopBy: {any: [kind: function_definition, kind: method_declaration]}
    any:
      - {kind: assignment_expression, has: {field: left, regex: &secret '(?i)token|secret|password|nonce|salt|session_?id|api_?key|(^|[_$@])otp|(reset|verification|confirmation)_?code'}}
      - {kind: array_element_initializer, has: {nthChild: 1, kind: string, regex: *secret}}
      - any: [kind: function_definition, kind: method_declaration]
        has: {field: name, regex: '(?i)^(generate|create|make|new|random)\w*(token|secret|password|nonce|salt|api_?key|otp)$'}
  not: {inside: {stopBy: end, any: [kind: function_definition, kind: method_declaration], regex: 'random_(bytes|int)|random_pseudo'}}
---
id: php-tls-verification-off
language: php
message: Certificate or host verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
  first_line: true
rule:
  any:
    - {kind: function_call_expression, regex: '(?i)^\\?curl_setopt\s*\([^,]*,\s*\\?CURLOPT_SSL_VERIFY(PEER|HOST)\s*,\s*(false|0)\s*\)$'}
    - kind: array_element_initializer
      any:
        - regex: '(?i)^(\\?CURLOPT_SSL_VERIFY(PEER|HOST)|.(verify_peer|sslverify).)\s*=>\s*(false|0)$'
        - {regex: '^.verify.\s*=>\s*false$', inside: {inside: {inside: {inside: {regex: '(?i)^[^\[]*(client|http|guzzle)'}}}}}
    - {any: [kind: scoped_call_expression, kind: member_call_expression], has: {field: name, regex: ^withoutVerifying$}}
  # Under a condition, it is the user's own choice.
  not: {inside: {stopBy: end, any: [kind: if_statement, kind: else_if_clause], has: {field: condition, regex: '(?i)verif|secure|ssl|tls|cert|self_?signed|local|debug'}}}
---
id: php-weak-cipher
language: php
message: Broken cipher or mode
note: DES and RC4 can be broken, and ECB mode shows patterns in the data.
metadata:
  severity: medium
  category: security
  fix: Use `aes-256-gcm`.
  first_line: true
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '^\\?openssl_encrypt$'}
    - has: {field: arguments, has: {nthChild: 2, regex: '(?i)^[''"](des|rc[24]|bf|.*-ecb)'}}
---
id: php-loose-secret-comparison
language: php
message: A hash is compared with `==`
note: Two different hashes that both look like `0e123` count as equal, and the time taken gives the value away.
metadata:
  severity: medium
  category: security
  fix: Use `hash_equals`.
  first_line: true
rule:
  kind: binary_expression
  all:
    - has: {field: operator, regex: '^[=!]=$'}
    - any:
        - has: {kind: function_call_expression, regex: '^\\?(hash_hmac|crypt)\(|^\\?(md5|sha1|hash)\(.*(?i:pass|secret|token|key)'}
        - all:
            - has: {regex: '(?i)^\$_SESSION\[.\w*(token|csrf|nonce)\w*.\]$'}
            - has: {regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$\w+$'}
---
id: php-variables-from-request
language: php
message: The request sets local variables
note: A visitor can overwrite any variable, such as one that says who is logged in.
metadata:
  severity: high
  category: security
  fix: Read the fields that you need by name.
  aliases: DontExtract
  first_line: true
rule:
  kind: function_call_expression
  regex: '^\\?extract\s*\(\s*(\$_(GET|POST|REQUEST|COOKIE)|\$request->all\(\))\s*\)$'
---
id: php-mass-assignment
language: php
message: Every field of the request is stored
note: A visitor can set any column, such as `is_admin`, since `fillable` does not apply here.
metadata:
  severity: high
  category: security
  fix: Pass `validated()` or `only([...])`.
  first_line: true
rule:
  any: [kind: member_call_expression, kind: scoped_call_expression]
  all:
    - has: {field: arguments, regex: '^\(\s*((\$request|request\(\))->(all|input|post)\(\)|\$_(POST|REQUEST))\s*\)$'}
    - any:
        - has: {field: name, regex: ^force(Fill|Create)$}
        - {regex: '^DB::table\(', has: {field: name, regex: ^(insert|update)$}}
---
id: php-xml-external-entities
language: php
message: XML parser resolves external entities
note: A document can make the parser read local files or call other servers.
metadata:
  severity: medium
  category: security
  fix: Leave out `LIBXML_NOENT`, which switches entities on.
  first_line: true
rule:
  kind: name
  regex: ^LIBXML_NOENT$
  inside: {stopBy: {kind: arguments}, kind: arguments, follows: {regex: '(?i)simplexml|^load(XML)?$|^(xml|open)$'}}
  not: {inside: {stopBy: end, kind: program, regex: 'libxml_(disable|set_external)_entity_loader|LIBXML_NO_XXE'}}
