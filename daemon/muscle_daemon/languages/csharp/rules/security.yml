id: csharp-sql-injection
language: csharp
message: SQL built by joining strings
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Pass the values as parameters.
  aliases: CA2100 CA3001 EF1002
rule:
  any:
    - kind: interpolated_string_expression
      matches: statement
      has:
        kind: interpolation
        regex: '^\{[a-z]'
        not: {any: [regex: '^\{(nameof|string\.Join)|(?i:param|placeholder|prefix)', has: {matches: number}]}
        follows: {matches: before-a-value}
      # These methods turn each hole into a parameter.
      not:
        any:
          - inside: {kind: argument, inside: {follows: {regex: '(Interpolated\w*|\.(FromSql|ExecuteSql(Async)?|SqlQuery))(<.*>)?$'}}}
          - inside: {inside: {kind: variable_declaration, regex: ^FormattableString}}
    - kind: binary_expression
      not: {inside: {kind: binary_expression}}
      matches: statement
      has: {stopBy: end, kind: identifier, regex: '^[a-z]', not: {matches: number}}
      regex: '(''%?|(?i:\b(where|and|or|set)\s[^"]*(=|like|<|>))\s*)"\s*\+\s*[a-z]'
    - kind: invocation_expression
      all:
        - has: {field: function, regex: '^[sS]tring\.Format$'}
        - has: {field: arguments, has: {nthChild: 1, matches: statement, regex: '(''%?|(?i:\bwhere\s+[\w.]+\s*(=|like))\s*)\{\d\}'}}
        - has: {field: arguments, has: {regex: '^[a-z]'}}
utils:
  number:
    all:
      - {kind: identifier, pattern: $NUMBER}
      - inside: {stopBy: end, has: {field: parameters, has: {regex: '\b(int|long|decimal|Guid) ', has: {field: name, pattern: $NUMBER}}}}
  before-a-value: {regex: '(?is)(''%?|\b(where|and|or|set)\s.*(=|like|<|>)\s*|\border by\s+)$'}
  statement:
    any:
      - all:
          - regex: '(?is)^\W*(select\s.*\sfrom\b|insert\s+into\s|update\s.*\sset\s|delete\s+from\s)'
          - regex: SELECT|INSERT|UPDATE|DELETE|\*|(?i:\swhere\s.*=|\svalues\s*\()
      - regex: '^\W*(AND|OR|WHERE) [\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''%?["{]'
---
id: csharp-command-injection
language: csharp
message: Shell command built from a variable
note: A value with spaces or shell syntax in it changes what is run.
metadata:
  severity: high
  category: security
  fix: Start the program itself, with each argument in `ArgumentList`.
  aliases: CA3006
rule:
  any: [kind: interpolated_string_expression, kind: binary_expression]
  regex: '^[$@]*"(/[cCkK]|-c|-Command) '
  not: {inside: {kind: binary_expression}}
  all:
    - has: {stopBy: end, kind: identifier, regex: '^[a-z]'}
    - inside:
        stopBy: end
        any: [kind: block, kind: arrow_expression_clause, kind: global_statement]
        regex: '"([\w/]*/)?(cmd|sh|bash|powershell|pwsh)(\.exe)?"'
---
id: csharp-unsafe-deserialization
language: csharp
message: The data chooses which types are created
note: Crafted data can run code, through any class that the program can load.
metadata:
  severity: high
  category: security
  fix: Use `System.Text.Json`, or leave `TypeNameHandling` at `None`.
  aliases: SYSLIB0011 CA2300 CA2326
rule:
  any:
    - kind: object_creation_expression
      has: {field: type, regex: '\b(BinaryFormatter|SoapFormatter|NetDataContractSerializer|LosFormatter)$'}
      inside: {stopBy: end, any: [kind: block, kind: arrow_expression_clause, kind: compilation_unit], regex: '\.(Deserialize|ReadObject)\('}
      # A copy that is written and read in one place holds nothing foreign.
      not: {inside: {stopBy: end, kind: method_declaration, regex: '\.Serialize\('}}
    - kind: assignment_expression
      regex: 'TypeNameHandling = [\w.]*TypeNameHandling\.(All|Auto|Objects|Arrays)$'
      not: {inside: {stopBy: end, kind: class_declaration, regex: SerializationBinder}}
---
id: csharp-xml-external-entities
language: csharp
message: XML parser resolves external entities
note: A document can make the parser read local files or call other servers.
metadata:
  severity: medium
  category: security
  fix: Set `XmlResolver` to null, and `DtdProcessing` to `Prohibit`.
  aliases: CA3075
rule:
  kind: assignment_expression
  any:
    - regex: 'XmlResolver = new XmlUrlResolver\(\)$'
    - regex: 'DtdProcessing = DtdProcessing\.Parse$'
      not: {inside: {stopBy: end, kind: block, regex: 'XmlResolver = |MaxCharactersFromEntities'}}
---
id: csharp-tls-verification-off
language: csharp
message: Certificate verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
  aliases: CA5359 S4830
  first_line: true
rule:
  kind: assignment_expression
  all:
    - has: {field: left, regex: 'Certificate\w*ValidationCallback$'}
    - has: {field: right, regex: '=>\s*true$|^[^{]*\{\s*return true;\s*\}$|DangerousAcceptAnyServerCertificateValidator$'}
    # Under a condition, it is an option that the user has chosen.
    - not: {inside: {stopBy: end, kind: if_statement, has: {field: condition, regex: '(?i)secure|verif|ssl|tls|cert|develop'}}}
---
id: csharp-token-not-verified
language: csharp
message: Tokens are accepted with no check of their signature or age
note: Anyone can forge a token, or use a stolen one for ever.
metadata:
  severity: high
  category: security
  fix: Leave the validation on.
  aliases: CA5404
rule:
  kind: assignment_expression
  regex: '(^|\.)(RequireSignedTokens|ValidateLifetime) = false$'
  # Renewing a session starts from a token that has expired.
  not: {inside: {stopBy: end, kind: method_declaration, has: {field: name, regex: 'Expired|Refresh'}}}
---
id: csharp-weak-cipher
language: csharp
message: Broken cipher or mode
note: DES and RC2 can be broken, and ECB mode shows patterns in the data.
metadata:
  severity: medium
  category: security
  fix: Use `AesGcm`.
  aliases: CA5350 CA5351 CA5358
rule:
  any:
    - {kind: invocation_expression, regex: '^(DES|TripleDES|RC2)\.Create\(\)$'}
    - {kind: object_creation_expression, has: {field: type, regex: ^(DES|TripleDES|RC2)CryptoServiceProvider$}}
    - {kind: assignment_expression, regex: 'Mode = CipherMode\.ECB$'}
---
id: csharp-weak-password-hash
language: csharp
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: "Use a password hash: `PasswordHasher`, PBKDF2, Argon2 or bcrypt."
  aliases: CA5350 CA5351
rule:
  any:
    - {kind: invocation_expression, has: {field: function, regex: '(^|\.)(MD5|SHA1|SHA256)\.(Create|HashData)$'}}
    - {kind: object_creation_expression, has: {field: type, regex: '^(MD5|SHA1)(CryptoServiceProvider|Managed)$'}}
  inside: {stopBy: end, kind: method_declaration, regex: 'GetBytes\([^()]*(?i:passw)|^[^(]*(HashPassword|PasswordHash)\w*\(', not: {regex: '(?i)pbkdf|rfc2898|pwned'}}
---
id: csharp-weak-random
language: csharp
message: Secret made with System.Random
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use `RandomNumberGenerator`.
  aliases: CA5394
rule:
  any:
    - {kind: object_creation_expression, has: {field: type, regex: ^(System\.)?Random$}}
    - {kind: member_access_expression, regex: '^Random\.Shared$|^_(random|rng|rand)\.Next\w*$'}
  inside:
    stopBy: end
    any: [kind: variable_declarator, kind: method_declaration]
    has: {field: name, regex: '(?i)token$|secret|password|nonce|salt|session_?id|api_?key|otp$|(reset|verification)code'}
---
id: csharp-request-data-misused
language: csharp
message: "`$INPUT` comes from the request, and is used unchecked"
note: A crafted value reaches other files, sends the visitor to another site, or runs as script in the page.
metadata:
  severity: high
  category: security
  fix: Keep only `Path.GetFileName` of a name, use `LocalRedirect`, or encode the text for HTML.
rule:
  kind: invocation_expression
  all:
    - any:
        - has: {field: function, regex: '^((System\.IO\.)?(Path\.(Combine|Join)|File\.(Read\w+|Open\w*|Write\w+|Delete|Create))|PhysicalFile)$'}
        - all: [has: {field: function, regex: '^((Results|Response)\.)?Redirect(Permanent)?$'}, has: {field: arguments, regex: '^\([\w.]+(\[.*\])?\)$'}]
        - all: [has: {field: function, regex: '^(Results\.)?Content$'}, has: {field: arguments, regex: '"text/html'}]
        - has: {field: function, regex: '^(Html\.Raw|Response\.Write)$'}
    - has:
        field: arguments
        has: {stopBy: {any: [kind: invocation_expression, kind: member_access_expression]}, pattern: $INPUT, matches: tainted}
    - not:
        inside:
          stopBy: end
          any: [kind: method_declaration, kind: lambda_expression]
          regex: 'GetFileName|GetFullPath|StartsWith|IsLocalUrl|Encode|"\.\."|IsMatch|(?i:valid|saniti|allowed|safe)\w*(\.Contains)?\('
utils:
  source:
    any:
      - {kind: element_access_expression, regex: '^([\w.]+\.)?Request(\.(Query|QueryString|Form|Headers|Params|Cookies))?\['}
      - all:
          - {kind: member_access_expression, regex: '^\w+\.FileName$', has: {field: expression, pattern: $FILE}}
          - inside: {stopBy: end, has: {field: parameters, has: {regex: '\bIFormFile\b', has: {field: name, pattern: $FILE}}}}
  tainted:
    any:
      - matches: source
      - all:
          - {kind: identifier, pattern: $NAME, not: {inside: {kind: member_access_expression}}}
          - inside:
              stopBy: end
              any:
                - follows: {stopBy: end, kind: local_declaration_statement, has: {has: {all: [has: {field: name, pattern: $NAME}, has: {any: [matches: source, {regex: 'Request\..*\]\.ToString\(\)$'}]}]}}}
                - all:
                    - has: {field: parameters, has: {matches: text}}
                    - not: {has: {stopBy: end, kind: assignment_expression, has: {field: left, pattern: $NAME}}}
                    - any:
                        - {kind: method_declaration, regex: '^[^{]*(\[Http(Get|Post|Put|Delete)|\[From(Query|Form)|public (async Task<)?I?ActionResult)'}
                        - {kind: lambda_expression, inside: {inside: {follows: {regex: '\.Map(Get|Post|Put|Delete)$'}}}}
  text:
    kind: parameter
    all: [has: {field: type, regex: '^string\??$'}, has: {field: name, pattern: $NAME}]
    # A segment of a route holds no slash.
    not: {regex: FromRoute|RegularExpression}
---
id: csharp-zip-slip
language: csharp
message: An archive chooses where its files are written
note: An entry named `../../x` is written outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Resolve the path with `Path.GetFullPath` and check that it stays inside, or use `ExtractToDirectory`.
  aliases: CA5389
rule:
  kind: invocation_expression
  regex: '^Path\.(Combine|Join)\(.*, \w+\.FullName\)$'
  inside:
    stopBy: end
    kind: method_declaration
    regex: '(?s)\.Entries\b.*(ExtractToFile|File\.(Create|Open|Write)|FileStream)'
    not: {regex: 'StartsWith|"\.\."'}
