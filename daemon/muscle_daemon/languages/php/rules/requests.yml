id: php-sql-injection
language: php
message: SQL built by joining strings
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Use placeholders, and pass the values beside the query.
  aliases: PreparedSQL
  first_line: true
rule:
  any: [kind: encapsed_string, kind: heredoc, kind: binary_expression, kind: function_call_expression, kind: member_call_expression, kind: subscript_expression]
  all:
    - any:
        - regex: '(?is)^(sprintf\(\s*|<<<\S+\s+)?[\s''"(]*(select\s.*\sfrom\s|insert\s+into\s|update\s.*\sset\s|delete\s+from\s)'
          all: [regex: 'SELECT|INSERT|UPDATE|DELETE|\*|(?i:\swhere\s.*=|\svalues\s*\()']
        - regex: '^[''"]\s*(AND|OR|WHERE) [\w.`]+ ?([<>!]?=|[<>]|LIKE|IN)|^[''"]\s*ORDER BY '
        - inside: {kind: argument, nthChild: 1, inside: {follows: {regex: '^((or)?[wW]here|having|orderBy|groupBy|select)Raw$|^(raw|andWhere|createQuery)$'}}}
    - not: {inside: {kind: binary_expression, has: {field: operator, regex: ^\.$}}}
    - any:
        - matches: tainted
        - {matches: passes, has: {stopBy: {not: {matches: passes}}, matches: pasted}}
        - {regex: '^sprintf\([^$]*''%s''', has: {field: arguments, has: {has: {matches: parameter}}}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_SERVER\[.(PHP_SELF|QUERY_STRING|REQUEST_URI|HTTP_(REFERER|USER_AGENT))|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
  # A parameter that may hold any text stands where the query has a value.
  pasted:
    any:
      - matches: parameter
        follows: {stopBy: {not: {regex: '^[.{]$'}}, regex: '(?i)([\w`] ?([<>!]?=|[<>])|\slike|\svalues ?\(|'', ?)\s*\\?[''"]?%?[''"]?$'}
      # Quotes show that a parameter's field is text.
      - any: [kind: member_access_expression, kind: subscript_expression]
        has: {nthChild: 1, matches: parameter}
        follows: {stopBy: {not: {regex: '^[.{]$'}}, regex: '(?i)([=(,]|\slike)\s*\\?''%?"?$'}
  parameter:
    all:
      - {kind: variable_name, pattern: $PARAMETER}
      - inside:
          stopBy: {matches: scope}
          all:
            - has: {field: parameters, has: {has: {field: name, pattern: $PARAMETER}, not: {regex: '^\??(int|float|bool)\b'}}}
            - not: {has: {stopBy: end, matches: sets, has: {field: left, pattern: $PARAMETER}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $PARAMETER}}}
---
id: php-command-injection
language: php
message: Shell command built from a variable
note: A value with spaces or shell syntax in it changes what is run.
metadata:
  severity: high
  category: security
  fix: Pass each value through `escapeshellarg`, or give `proc_open` or `Process` an array.
  first_line: true
rule:
  any:
    - kind: shell_command_expression
      has: {any: [matches: tainted, matches: parameter]}
    - any: [kind: function_call_expression, kind: scoped_call_expression]
      all:
        - regex: '^\\?(exec|shell_exec|system|passthru|popen|proc_open|Process::(fromShellCommandline|run))\s*\('
        - has: {field: arguments, has: {nthChild: 1, any: [matches: tainted, has: {matches: built}, has: {matches: built-earlier}]}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_SERVER\[.(PHP_SELF|QUERY_STRING|REQUEST_URI|HTTP_(REFERER|USER_AGENT))|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
  built: {matches: passes, regex: '^(sprintf\(\s*)?[''"][\w/.]', has: {stopBy: {not: {matches: passes}}, matches: parameter}}
  built-earlier:
    all:
      - {kind: variable_name, pattern: $COMMAND}
      - inside: {stopBy: {matches: scope}, follows: {stopBy: end, has: {all: [has: {field: left, pattern: $COMMAND}, has: {field: right, matches: built}]}}}
  parameter:
    all:
      - {kind: variable_name, pattern: $PARAMETER, not: {regex: '(?i)cmd|command|args|option|flag|escaped'}}
      - inside:
          stopBy: {matches: scope}
          all:
            - has: {field: parameters, has: {has: {field: name, pattern: $PARAMETER}, not: {regex: '^\??(int|float|bool)\b'}}}
            - not: {has: {stopBy: end, matches: sets, has: {field: left, pattern: $PARAMETER}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $PARAMETER}}}
---
id: php-reflected-xss
language: php
message: Request data is sent back as HTML
note: Text from the request goes into the page unescaped, so a crafted link runs script in the visitor's browser.
metadata:
  severity: high
  category: security
  fix: Pass it through `htmlspecialchars`, or WordPress's `esc_html`.
  aliases: EscapeOutput
  first_line: true
rule:
  any:
    - {any: [kind: echo_statement, kind: print_intrinsic, kind: exit_statement], has: {matches: tainted}}
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '^\\?(die|printf)$'}
        - has: {field: arguments, has: {matches: tainted}}
      not: {regex: '^\\?printf\([^,]*%d'}
    - any: [kind: object_creation_expression, kind: function_call_expression]
      regex: '^(new (Response|HtmlString)|response)\(\s*[''"][^,]*<\w'
      has: {kind: arguments, has: {nthChild: 1, matches: tainted}}
  not: {inside: {stopBy: end, kind: program, regex: '(?i)content-type: *(text/plain|application/json)'}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_SERVER\[.(PHP_SELF|QUERY_STRING|REQUEST_URI|HTTP_(REFERER|USER_AGENT))|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
---
id: php-path-traversal
language: php
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Keep only its `basename`, or choose from a list of the allowed names.
  first_line: true
rule:
  any:
    - any: [kind: include_expression, kind: include_once_expression, kind: require_expression, kind: require_once_expression]
      has: {matches: tainted}
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '^\\?(file_(get|put)_contents|readfile|fopen|file|unlink|rmdir|scandir|copy|rename|highlight_file|show_source)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
      not: {regex: '^[^,]*\(\s*[''"]https?://'}
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '^\\?(move_uploaded_file|copy|rename)$'}
        - has: {field: arguments, has: {nthChild: 2, matches: tainted}}
    - any: [kind: member_call_expression, kind: scoped_call_expression, kind: object_creation_expression]
      regex: '^(response\(\)->(download|file)|(File|Response)::(get|download|delete)|new BinaryFileResponse)\('
      has: {kind: arguments, has: {nthChild: 1, matches: tainted}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
---
id: php-open-redirect
language: php
message: Redirect to an address from the request
note: A crafted link sends your visitors on to any other site.
metadata:
  severity: medium
  category: security
  fix: Redirect only to paths of your own site, as WordPress's `wp_safe_redirect` does.
  aliases: SafeRedirect
  first_line: true
rule:
  any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression, kind: object_creation_expression]
  all:
    - any:
        - regex: '(?i)^\\?header\s*\(\s*("location: *[{$]|[''"]location: *[''"]\s*\.\s*\(?\$)'
        - regex: '^(wp_redirect|redirect|redirect\(\)->(to|away)|Redirect::(to|away)|\$this->redirect|new RedirectResponse)\(\s*(\$|request\()'
    - has: {kind: arguments, has: {nthChild: 1, matches: tainted, not: {regex: '\$\w+\s*\.|\}[^"]'}}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
---
id: php-request-forgery
language: php
message: Request to an address from the request
note: A visitor can make the server call internal services, or read its own files.
metadata:
  severity: medium
  category: security
  fix: Check the host against a list of the allowed ones.
  first_line: true
rule:
  any: [kind: function_call_expression, kind: scoped_call_expression]
  all:
    - regex: '^\\?(curl_init|wp_remote_(get|post|request)|Http::(get|post))\s*\(|^\\?curl_setopt\s*\([^,]*,\s*CURLOPT_URL'
    - has: {field: arguments, has: {any: [nthChild: 1, follows: {follows: {regex: ^CURLOPT_URL$}}], regex: '^(\$|request\()', not: {regex: '^\$[\w>-]+\s*\.'}, matches: tainted}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
---
id: php-eval
language: php
message: Outside data is run as code
note: Whoever supplies the data can run any code in the program.
metadata:
  severity: high
  category: security
  fix: Parse the input instead, or choose from a list of the allowed functions.
  aliases: Eval
  first_line: true
rule:
  any:
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '^\\?(eval|create_function)$'}
        - has: {field: arguments, has: {matches: tainted}}
    - kind: function_call_expression
      all:
        - has: {field: function, regex: '^\\?(call_user_func(_array)?)$'}
        - has: {field: arguments, has: {nthChild: 1, regex: '^\$', matches: tainted}}
    - {kind: function_call_expression, has: {field: function, regex: ^\$, matches: tainted}}
    - kind: function_call_expression
      all:
        - has: {field: function, regex: ^eval$}
        - has: {field: arguments, has: {stopBy: {not: {matches: passes}}, kind: variable_name, pattern: $CODE}}
        - inside: {stopBy: {matches: scope}, has: {field: parameters, has: {has: {field: name, pattern: $CODE}}}}
    - {kind: scoped_call_expression, regex: '^Blade::render\(', has: {field: arguments, has: {nthChild: 1, matches: tainted}}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_SERVER\[.(PHP_SELF|QUERY_STRING|REQUEST_URI|HTTP_(REFERER|USER_AGENT))|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
---
id: php-unsafe-deserialization
language: php
message: Objects are loaded from request data
note: Crafted data can make objects of any class, and so run code.
metadata:
  severity: high
  category: security
  fix: Use `json_decode`, or pass `['allowed_classes' => false]`.
  aliases: serialize_unserialize
  first_line: true
rule:
  kind: function_call_expression
  all:
    - has: {field: function, regex: '^\\?(maybe_)?unserialize$'}
    - has: {field: arguments, not: {regex: allowed_classes}, has: {nthChild: 1, matches: tainted}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {kind: variable_name, pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: '\$_[A-Z]|(?i:request)|php://input|filter_input'}
            # Stopping at each simple statement keeps a long script quick.
            - has:
                stopBy: &simple {any: [kind: expression_statement, kind: echo_statement, kind: parenthesized_expression, kind: function_definition, kind: class_declaration]}
                kind: expression_statement
                has: {all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $NAME}}}
  first-variable:
    all:
      - {kind: variable_name, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has:
                stopBy: *simple
                kind: expression_statement
                regex: '\$_[A-Z]|request|php://input|filter_input'
                has: {all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, kind: variable_name, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: subscript_expression, regex: '^\$_(GET|POST|REQUEST|COOKIE)\[|^\$_SERVER\[.(PHP_SELF|QUERY_STRING|REQUEST_URI|HTTP_(REFERER|USER_AGENT))|^\$_FILES\[.*\[.name.\]$'}
          - kind: member_call_expression
            regex: '^(\$request|request\(\)|\$this->request)(->(query|request|cookies))?->(input|get|query|post|cookie|getContent|get_param|getGet|getPost)\([^()]*\)$'
          - {kind: function_call_expression, regex: '^request\([''"]|^file_get_contents\(.php://input|^filter_input\([^,]*,[^,]*\)$'}
          # Laravel offers each field as a property.
          - kind: member_access_expression
            regex: '^\$request->[a-z_]+$'
            not: {regex: '>(query|request|headers|server|attributes|files|cookies|user)$'}
            inside: {stopBy: end, kind: program, regex: 'Illuminate\\Http'}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $SOURCE}}}]}
  passes:
    any:
      - any: [kind: encapsed_string, kind: heredoc, kind: heredoc_body, kind: parenthesized_expression, kind: arguments, kind: argument, kind: sequence_expression]
      - {kind: binary_expression, has: {field: operator, regex: '^(\.|\?\?)$'}}
      - {kind: cast_expression, regex: '^\(string\)'}
      - {kind: conditional_expression, has: {field: condition, regex: '^\(?\s*!?\s*(isset|empty)\b'}}
      - kind: function_call_expression
        has: {field: function, regex: '^\\?(trim|strto(lower|upper)|ucfirst|nl2br|sprintf|(raw)?urldecode|base64_decode|stripslashes|wp_unslash|(storage|public|base)_path)$'}
        not: {regex: '^\\?sprintf\([^,]*%d'}
  sets: {any: [kind: assignment_expression, kind: augmented_assignment_expression]}
  cleans:
    kind: assignment_expression
    has: {field: right, any: [kind: cast_expression, kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression], not: {any: [matches: passes, regex: '^(\$this->|\$)?request\b|php://input|^filter_input\([^,]*,[^,]*\)$']}}
  checks:
    any:
      - any: [kind: function_call_expression, kind: member_call_expression, kind: scoped_call_expression]
        regex: '^[^(]*(?i:in_array|key_exists|preg_match|ctype_|is_numeric|is_int|filter_var|starts_?with|str_contains|stri?pos|realpath|parse_url|valid|allow|safe|verify|hash_equals)[^(]*\('
      - {kind: function_call_expression, regex: '^isset\(\s*[\w$:>-]+\[\s*\$'}
      - {kind: parenthesized_expression, inside: {kind: switch_statement}}
  scope: {any: [kind: program, kind: function_definition, kind: method_declaration, kind: anonymous_function]}
