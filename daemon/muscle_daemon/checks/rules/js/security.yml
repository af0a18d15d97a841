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
  all:
    - has:
        field: function
        regex: ^((child_?[pP]rocess|cp|shell|require\(.*child_process.\))\.)?exec(Sync|Async)?$
    - has:
        field: arguments
        has:
          nthChild: 1
          any:
            - kind: template_string
              has: {kind: template_substitution, not: {regex: '^\$\{[A-Z_\d]+\}$'}}
            - {kind: binary_expression, has: {matches: variable}}
            - {kind: member_expression, regex: ^req(uest)?\.}
            - {kind: binary_expression, has: {kind: binary_expression, has: {matches: variable}}}
utils:
  variable:
    any: [kind: identifier, kind: member_expression, kind: call_expression]
    not: {regex: '^[A-Z_\d]+$'}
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
      has: {kind: template_substitution, not: {regex: '^\$\{[A-Z_\d]+\}$|(?i:placeholder|escape)'}}
      not: {inside: {kind: call_expression}}
    - kind: binary_expression
      has: {stopBy: end, kind: identifier, not: {regex: '^[A-Z_\d]+$'}}
      not: {any: [inside: {kind: binary_expression}, regex: '(?i)placeholder|escape']}
  all:
    - regex: '(?is)^\W*(select\s.*\sfrom\b|insert\s+into\s|update\s.*\sset\s|delete\s+from\s|drop\s+table\s)'
    - regex: SELECT|INSERT|UPDATE|DELETE|DROP|\*|(?i:\swhere\s.*=|\svalues\s*\()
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
    not:
      any:
        - kind: string
        - {kind: template_string, not: {has: {kind: template_substitution}}}
        - regex: (?i)sanitiz|sanitis|escape|purify|trusted|safe|(?-i:^[A-Z_\d]+$)|html$
---
id: js-reflected-xss
language: ts
message: Request data is sent back as HTML
note: Text from the request goes into the page unescaped, so a crafted link runs script in the visitor's browser.
metadata:
  severity: high
  category: security
  fix: Escape the value, render it through a template, or answer with JSON.
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: ^res(ponse)?(\.status\(\d+\))?\.(send|write|end)$}
    - has:
        field: arguments
        has:
          any: [kind: template_string, {kind: binary_expression, has: {field: operator, regex: '^\+$'}}]
          has: {stopBy: {kind: arguments}, kind: member_expression, regex: ^req(uest)?\.(query|params|body)\b}
---
id: js-path-traversal
language: ts
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Resolve the path and check that it stays inside the folder, or keep only its base name.
rule:
  kind: call_expression
  all:
    - has:
        field: function
        regex: (^|\.)((read|write|append)File(Sync)?|create(Read|Write)Stream|unlink(Sync)?|sendFile)$
    - has:
        field: arguments
        has: {nthChild: 1, regex: '\breq(uest)?\.(query|params|body)\b'}
        not: {regex: 'basename|sanitiz|\broot\b'}
---
id: js-open-redirect
language: ts
message: Redirect to an address taken from the request
note: A link to this site can send its visitor on to any other, which helps phishing.
metadata:
  severity: medium
  category: security
  fix: Accept only paths on this site, or names from a fixed list.
rule:
  pattern: $_.redirect($$$)
  has: {field: arguments, has: {kind: member_expression, regex: ^req(uest)?\.(query|params|body)\b}}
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
