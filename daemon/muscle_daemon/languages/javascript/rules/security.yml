id: js-eval
language: ts
message: A string is run as code
note: Whoever can influence this string can run any code in the program.
metadata:
  severity: high
  category: security
  fix: Parse the input instead, for example with `JSON.parse`.
  aliases: no-eval no-new-func no-implied-eval noGlobalEval
rule:
  any:
    - pattern: eval($CODE)
    - pattern: window.eval($CODE)
    - pattern: new Function($CODE)
    - pattern: new Function($_, $CODE)
    - pattern: vm.runInThisContext($CODE)
    - pattern: vm.runInNewContext($CODE)
    - pattern: vm.runInNewContext($CODE, $$$)
constraints:
  CODE:
    not:
      any:
        - kind: string
        - {kind: template_string, not: {has: {kind: template_substitution}}}
---
id: js-command-injection
language: ts
message: Shell command built from a variable
note: The command is built at run time and given to a shell, so a value with `;` or `$(...)` in it runs as a command.
metadata:
  severity: high
  category: security
  fix: Use `execFile` or `spawn` with an array of arguments.
  aliases: detect-child-process
rule:
  kind: call_expression
  any:
    - all:
        - has:
            field: function
            regex: ^((child_?[pP]rocess|cp|shell|require\(.*child_process.\))\.)?exec(Sync|Async|Promise)?$
        - has: {field: arguments, has: {nthChild: 1, any: [matches: built, matches: built-earlier]}}
    - all:
        - has: {field: function, regex: (^|\.)(spawn|execFile)(Sync)?$}
        - has:
            field: arguments
            any:
              - all:
                  - has: {kind: object, regex: '\bshell:\s*true'}
                  - has: {any: [matches: built, {kind: array, has: {matches: built}}]}
              - regex: '^\(\s*.[a-z/]*sh.,\s*\[.-c.,'
                has: {kind: array, has: {nthChild: 2, any: [matches: built, matches: built-earlier]}}
utils:
  built:
    any:
      - {kind: template_string, has: {kind: template_substitution, has: {matches: variable}}}
      - {kind: member_expression, regex: ^req(uest)?\.}
      - {kind: binary_expression, has: {stopBy: {not: {kind: binary_expression}}, matches: variable}}
  built-earlier:
    all:
      - {kind: identifier, pattern: $NAME}
      - inside:
          stopBy: {any: [kind: function_declaration, kind: method_definition]}
          follows:
            stopBy: end
            has: {all: [has: {field: name, pattern: $NAME}, has: {field: value, matches: built}]}
  variable:
    any:
      - any: [kind: identifier, kind: member_expression, kind: subscript_expression, kind: call_expression]
      - any: [kind: binary_expression, kind: as_expression, kind: non_null_expression]
        has: {matches: variable}
    not: {regex: '^([A-Z_\d]+|__dirname|process\.(pid|execPath))$|^[\w.]*([qQ]uote|[eE]scape)\w*\('}
---
id: js-sql-injection
language: ts
message: SQL built by joining strings
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Use placeholders, and pass the values as parameters.
rule:
  any:
    - kind: template_string
      not: {inside: {kind: call_expression}}
      has: {kind: template_substitution, not: {regex: '^\$\{[A-Z_\d]+\}$|(?i:placeholder|escape)'}}
      matches: sql
    - all:
        - {kind: binary_expression, not: {inside: {kind: binary_expression}}}
        - matches: sql
        - has: {stopBy: end, kind: identifier, not: {regex: '^[A-Z_\d]+$'}}
        - not: {regex: '(?i)placeholder|escape'}
utils:
  sql:
    any:
      - all:
          - regex: '(?is)^\W*(select\s.*\sfrom\b|insert\s+into\s|update\s.*\sset\s|delete\s+from\s|drop\s+table\s)'
          - regex: SELECT|INSERT|UPDATE|DELETE|DROP|\*|(?i:\swhere\s.*=|\svalues\s*\()
      # A clause that is added to a query, or handed to a query builder.
      - regex: '^.\s*(AND|OR|WHERE) [\w.]+ ?([<>!]?=|[<>]|I?LIKE) ?''?%?(\$\{|["''] ?\+)'
      - regex: '^.[\w.]+ ?([<>!]?=|[<>]|I?LIKE|like) ?''?%?(\$\{|["''] ?\+)'
        nthChild: 1
        inside: {kind: arguments, follows: {regex: '\.((and|or)Where|where|having)(Raw)?$'}}
---
id: js-html-injection
language: ts
message: Unescaped value written as HTML
note: Markup in the value becomes part of the page, scripts included.
metadata:
  severity: medium
  category: security
  fix: Set `textContent`, or sanitise the value first.
  aliases: no-unsanitized
rule:
  any:
    - pattern: $_.innerHTML = $HTML
    - pattern: $_.innerHTML += $HTML
    - pattern: $_.outerHTML = $HTML
    - pattern: $_.insertAdjacentHTML($_, $HTML)
    - pattern: document.write($HTML)
constraints:
  HTML:
    matches: may-hold-markup
    not:
      any:
        - regex: (?i)sanitiz|sanitis|escape|purify|trusted|safe|(?-i:^[A-Z_\d]+$)|html$
        # The name says that it holds markup, or it is a page that the server made.
        - regex: (?i)^[\w.$]*(icon|svg|markup|highlighted|template)\w*( \|\| '')?$|^[\w.]+\.innerHTML\b
        - regex: ^(res|resp|response|xhr|err)\.(data|responseText)$
utils:
  may-hold-markup:
    any:
      - {matches: joins, has: {matches: may-hold-markup}}
      - kind: ternary_expression
        any: [has: {field: consequence, matches: may-hold-markup}, has: {field: alternative, matches: may-hold-markup}]
      - all:
          - any: [kind: identifier, kind: member_expression, kind: subscript_expression, kind: call_expression, kind: new_expression, kind: await_expression, kind: as_expression, kind: non_null_expression, kind: assignment_expression, kind: array, kind: this]
          - not: {any: [matches: plain, matches: plain-variable]}
  joins:
    any:
      - kind: template_string
      - kind: template_substitution
      - kind: parenthesized_expression
      - {kind: binary_expression, has: {field: operator, regex: '^(\+|\|\||&&|\?\?)$'}}
  # A number, or text that is encoded.
  plain:
    any:
      - kind: number
      - kind: update_expression
      - {kind: binary_expression, has: {field: operator, regex: '^[-*/%]$'}}
      - {kind: member_expression, has: {field: property, regex: ^(length|size|childElementCount)$}}
      - kind: call_expression
        has:
          field: function
          regex: ^(Math\.\w+|Number|parseInt|parseFloat|Date\.now|encodeURI\w*|esc|(he|entities)\.encode)$|\.(toFixed|toPrecision)$|(?i:(html_?encode|encode_?(for)?(html|xml|entities)\w*|escape\w*)$)
  plain-variable:
    kind: identifier
    pattern: $NAME
    inside:
      stopBy: end
      all:
        - has:
            any: [kind: lexical_declaration, kind: variable_declaration]
            has: {all: [has: {field: name, pattern: $NAME}, has: {field: value, matches: plain}]}
        # Nothing in its scope gives it another kind of value, or uses the name anew.
        - not:
            has:
              stopBy: end
              any:
                - all:
                    - any: [kind: assignment_expression, kind: augmented_assignment_expression, kind: for_in_statement]
                    - has: {field: left, pattern: $NAME}
                    - not: {has: {field: right, matches: plain}}
                - {kind: variable_declarator, has: {field: name, pattern: $NAME}, not: {has: {field: value, matches: plain}}}
                - {kind: formal_parameters, has: {stopBy: end, pattern: $NAME}}
                - {kind: arrow_function, has: {field: parameter, pattern: $NAME}}
---
id: js-tls-verification-off
language: ts
message: Certificate verification is switched off
note: Anyone on the network path can pose as the server.
metadata:
  severity: high
  category: security
  fix: Leave verification on, and supply the certificate if it is private.
rule:
  any:
    - {kind: pair, regex: '^\W?rejectUnauthorized\W?\s*:\s*false$'}
    - {kind: assignment_expression, regex: '^[\w.]+\.rejectUnauthorized = false$'}
    - {kind: assignment_expression, regex: 'NODE_TLS_REJECT_UNAUTHORIZED[^\w!=]*=\s*\W?0\W?$'}
---
id: js-weak-random
language: ts
message: Secret made with Math.random
note: The generator is predictable, so an attacker can work out the value.
metadata:
  severity: medium
  category: security
  fix: Use `crypto.randomUUID` or `crypto.getRandomValues`.
rule:
  pattern: Math.random()
  inside:
    stopBy: {any: [kind: function_declaration, kind: method_definition, kind: arrow_function]}
    any: [kind: variable_declarator, kind: function_declaration]
    has: {field: name, regex: '(?i)token|secret|password|nonce|salt|session_?id|api_?key|otp'}
---
id: js-weak-password-hash
language: ts
message: Password hashed with a fast hash
note: These hashes are so fast that stolen passwords can be guessed in bulk.
metadata:
  severity: high
  category: security
  fix: "Use a password hash: Argon2, scrypt or bcrypt."
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: 'createHash\(.(md5|sha1|sha256).\)\s*\.update$'}
    - has: {field: arguments, regex: '(?i)passw'}
---
id: js-unsafe-deserialization
language: ts
message: Data is loaded with node-serialize
note: "`unserialize` runs any function that it finds in the data."
metadata:
  severity: high
  category: security
  fix: Use `JSON.parse`.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: (^|\.)unserialize$}
    - inside: {stopBy: end, kind: program, regex: node-serialize}
---
id: js-unsigned-token
language: ts
message: Tokens without a signature are accepted
note: With the algorithm `none`, anyone can write a token that passes.
metadata:
  severity: high
  category: security
  fix: List only the algorithm that you sign with.
rule:
  kind: pair
  regex: ^algorithms\s*:\s*\[[^\]]*['"]none['"]
