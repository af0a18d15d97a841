id: ruby-sql-injection
language: ruby
message: SQL built by joining strings
note: A value that is pasted into a query can change what the query does.
metadata:
  severity: high
  category: security
  fix: Use placeholders, as in `where("name = ?", name)`, or a hash of conditions.
  first_line: true
rule:
  any:
    - any: [kind: string, kind: heredoc_body, kind: binary]
      all:
        - any:
            - regex: '(?is)^(%Q?.)?[\s''"(]*(select\s.*\sfrom\s|insert\s+into\s|update\s.*\sset\s|delete\s+from\s)'
              all: [regex: 'SELECT|INSERT|UPDATE|DELETE|\*|(?i:\swhere\s.*=|\svalues\s*\()']
            - regex: '^"\s*(AND|OR|WHERE) [\w.]+ ?([<>!]?=|[<>]|I?LIKE|IN)'
            - {nthChild: 1, inside: {kind: argument_list, follows: {matches: fragment}}}
            - {kind: heredoc_body, follows: {regex: '\.(where|having|joins)\(<<'}}
        - matches: passes
        - not: {inside: {kind: binary, has: {field: operator, regex: ^\+$}}}
        - any: [matches: tainted, has: {stopBy: {not: {matches: passes}}, matches: pasted}]
    - kind: call
      all:
        - has: {field: method, regex: '^(find_by_sql|count_by_sql|execute|exec_query|select_all|joins|having|sql)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: source}}
      not: {regex: '^\w+\.execute'}
    - kind: binary
      all:
        - has: {field: operator, regex: ^%$}
        - has: {field: left, regex: '^.(SELECT|INSERT|UPDATE|DELETE) .*([=(,]|LIKE) ?''?%s'}
        - has: {field: right, any: [matches: tainted, matches: parameter, has: {any: [matches: tainted, matches: parameter]}]}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
  fragment: {regex: '^(where|not|rewhere|having|joins|order|reorder|group|pluck|find_by!?|exists\?|update_all|delete_by|destroy_by|sql)$'}
  # A parameter stands where the query has a value.
  pasted:
    any:
      - any: [{kind: interpolation, has: {matches: parameter}}, {matches: parameter, inside: {kind: binary}}]
        follows: {stopBy: {not: {regex: ^\+$}}, regex: '(?i)(\w ?([<>!]?=|[<>])|\si?like|\svalues ?\(|'', ?)\s*''?%?"?$'}
      # Quotes show that a parameter's field, or an attribute, is text.
      - kind: interpolation
        follows: {regex: '(?i)([=(,]|\si?like)\s*''%?$'}
        not: {regex: 'quot|escape|sanit|class|type|_at\b|date|time|\bid\b|_id\b|to_i|\('}
        has:
          any:
            - kind: instance_variable
            - {any: [kind: call, kind: element_reference], has: {nthChild: 1, matches: parameter}}
  parameter:
    all:
      - {kind: identifier, pattern: $PARAMETER, not: {regex: 'sql|quoted|column|table|field|cond|expr'}}
      - inside:
          stopBy: {matches: scope}
          all:
            - any: [kind: method, kind: singleton_method, kind: lambda]
            - has: {field: parameters, has: {any: [pattern: $PARAMETER, has: {field: name, pattern: $PARAMETER}]}}
            - not: {has: {stopBy: end, matches: sets, has: {field: left, pattern: $PARAMETER}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $PARAMETER}}}
---
id: ruby-command-injection
language: ruby
message: Shell command built from a variable
note: A value with spaces or shell syntax in it changes what is run.
metadata:
  severity: high
  category: security
  fix: Pass the program and each argument separately, as in `system("ls", folder)`.
  first_line: true
rule:
  any:
    - {kind: subshell, has: {any: [matches: tainted, {kind: interpolation, has: {matches: parameter}}]}}
    - kind: call
      regex: '^((Kernel|Process)\.)?(system|exec|spawn)[ (]|^(IO\.popen|Open3\.(capture|popen)\w+)[ (]'
      all:
        - has: {field: method, regex: '^(system|exec|spawn|popen\w*|capture\w+)$'}
        - has: {field: arguments, has: {nthChild: 1, any: [matches: tainted, matches: built, matches: built-earlier]}}
        # With more arguments than a mode or options, no shell is involved.
        - not: {has: {field: arguments, has: {nthChild: 2, not: {any: [kind: pair, regex: '^.[rw][b+]*.$']}}}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
  built: {any: [kind: string, kind: binary], regex: '^[''"][\w/.]', has: {stopBy: {not: {matches: passes}}, matches: parameter}}
  built-earlier:
    all:
      - {kind: identifier, pattern: $COMMAND}
      - inside: {stopBy: {matches: scope}, follows: {stopBy: end, all: [has: {field: left, pattern: $COMMAND}, has: {field: right, matches: built}]}}
  parameter:
    all:
      - {kind: identifier, pattern: $PARAMETER, not: {regex: 'cmd|command|args|opt|flag|escaped|pid|port'}}
      - inside:
          stopBy: {matches: scope}
          all:
            - any: [kind: method, kind: singleton_method, kind: lambda]
            - has: {field: parameters, has: {any: [pattern: $PARAMETER, has: {field: name, pattern: $PARAMETER}]}}
            - not: {has: {stopBy: end, matches: sets, has: {field: left, pattern: $PARAMETER}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $PARAMETER}}}
---
id: ruby-reflected-xss
language: ruby
message: Request data is sent back as HTML
note: Text from the request goes into the page unescaped, so a crafted link runs script in the visitor's browser.
metadata:
  severity: high
  category: security
  fix: Escape the value with `ERB::Util.html_escape`, or render it through a template.
  first_line: true
rule:
  any:
    - {kind: call, all: [has: {field: method, regex: ^html_safe$}, has: {field: receiver, matches: tainted}]}
    - kind: call
      all:
        - has: {field: method, regex: '^(raw)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
    # What a Sinatra route ends with is the page.
    - any: [kind: string, kind: binary]
      regex: '</?[a-z]\w*[ >]'
      nthChild: {position: 1, reverse: true}
      inside: {any: [kind: body_statement, kind: block_body], inside: {any: [kind: do_block, kind: block], matches: scope}}
      matches: tainted
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
---
id: ruby-path-traversal
language: ruby
message: File path taken from the request
note: A name such as `../../etc/passwd` reaches files outside the intended folder.
metadata:
  severity: high
  category: security
  fix: Keep only its `File.basename`, or choose from a list of the allowed names.
  first_line: true
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: '^((bin)?(read|write)|readlines|foreach|open|new|delete|unlink|rm(_rf?|_f)?|cp|mv|entries|glob)$'}
        - has: {field: receiver, regex: '^(::)?(File|IO|FileUtils|Dir)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
    - kind: call
      all:
        - has: {field: method, regex: '^(send_file)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
    - {kind: pair, inside: {follows: {regex: ^render$}}, all: [has: {field: key, regex: '^:?file$'}, has: {field: value, matches: tainted}]}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
---
id: ruby-open-redirect
language: ruby
message: Redirect to an address from the request
note: A crafted link sends your visitors on to any other site.
metadata:
  severity: medium
  category: security
  fix: Redirect only to paths of your own site, as `url_from` ensures.
  first_line: true
rule:
  kind: call
  all:
    - has: {field: method, regex: '^redirect(_to)?$'}
    - has: {field: arguments, not: {regex: 'allow_other_host: false'}, has: {nthChild: 1, not: {regex: '^[''"][^#]|^[\w.]+ \+'}, matches: tainted}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
---
id: ruby-request-forgery
language: ruby
message: Request to an address from the request
note: A visitor can make the server call internal services, or read its own files.
metadata:
  severity: medium
  category: security
  fix: Check the host against a list of the allowed ones.
  first_line: true
rule:
  kind: call
  regex: '^((Net::HTTP|HTTParty|Faraday|RestClient|HTTP|Excon)\.(get|post|get_response)|(URI\.|Kernel\.)?open)[ (]'
  all:
    - has: {field: method, regex: '^(get|post|get_response|open)$'}
    - has: {field: arguments, has: {nthChild: 1, not: {regex: '^(URI[.\w]*\()?([''"][^#]|"#\{[A-Z@]|[\w.]+ \+)'}, matches: tainted}}
    - not: {inside: {stopBy: {matches: scope}, matches: scope, regex: '[''"]https?://'}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
---
id: ruby-eval
language: ruby
message: Outside data is run as code
note: Whoever supplies the data can run any code in the program.
metadata:
  severity: high
  category: security
  fix: Parse the input instead, or choose from a list of the allowed names.
  aliases: Eval
  first_line: true
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: '^(((instance|class|module)_)?eval)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
    # A fixed part of the name limits what can be reached.
    - kind: call
      all:
        - has: {field: method, regex: '^(send|public_send|__send__|const_get)$'}
        - has: {field: arguments, has: {nthChild: 1, not: {regex: '^:?"[^#]|\}[^"]'}, matches: tainted}}
      not:
        any:
          - regex: '(?i)^[^(]*(socket|ws|client|mail|channel|conn)[^(]*\.send\b'
          - {regex: const_get, inside: {stopBy: {kind: method}, kind: method, regex: ' <=? [A-Z]'}}
    - {kind: call, all: [has: {field: method, regex: '^(safe_)?constantize$'}, has: {field: receiver, not: {regex: '^"[^#]|\}[^"]'}, matches: tainted}]}
    - kind: call
      all:
        - has: {field: method, regex: '^(eval)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: parameter}}
      regex: ^(Kernel\.)?eval\b
    - kind: call
      all:
        - has: {field: method, regex: '^(new)$'}
        - has: {field: receiver, regex: '^(::)?(ERB)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
    - {kind: pair, inside: {follows: {regex: ^render$}}, all: [has: {field: key, regex: '^:?inline$'}, has: {field: value, matches: tainted}]}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
  parameter:
    all:
      - {kind: identifier, pattern: $PARAMETER}
      - inside:
          stopBy: {matches: scope}
          all:
            - any: [kind: method, kind: singleton_method, kind: lambda]
            - has: {field: parameters, has: {any: [pattern: $PARAMETER, has: {field: name, pattern: $PARAMETER}]}}
            - not: {has: {stopBy: end, matches: sets, has: {field: left, pattern: $PARAMETER}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $PARAMETER}}}
---
id: ruby-unsafe-deserialization
language: ruby
message: Objects are loaded from request data
note: Crafted data can make objects of any class, and so run code.
metadata:
  severity: high
  category: security
  fix: Use `JSON.parse` or `YAML.safe_load`.
  aliases: MarshalLoad YAMLLoad
  first_line: true
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: '^((unsafe_)?load|restore)$'}
        - has: {field: receiver, regex: '^(::)?(Marshal|YAML|Psych|Oj)$'}
        - has: {field: arguments, has: {nthChild: 1, matches: tainted}}
utils:
  # Request data: itself, inside other text, or through up to two variables that nothing cleans.
  tainted: {any: [matches: source, {matches: passes, has: {matches: tainted}}, matches: variable]}
  near: {any: [matches: source, {matches: passes, has: {matches: near}}, matches: first-variable]}
  raw: {any: [matches: source, {matches: passes, has: {matches: raw}}]}
  variable:
    all:
      - {any: [kind: identifier, kind: instance_variable], pattern: $NAME}
      - inside:
          stopBy: {matches: scope}
          all:
            - {matches: scope, regex: 'params|cookies|request\.'}
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $NAME}, has: {field: right, matches: near}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $NAME}}}
            - not: {has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $NAME}}, {kind: case, has: {field: value, pattern: $NAME}}]}}
  first-variable:
    all:
      - {kind: identifier, pattern: $FIRST}
      - inside:
          stopBy: {matches: scope}
          all:
            - matches: scope
            - has: {stopBy: end, matches: sets, all: [has: {field: left, pattern: $FIRST}, has: {field: right, matches: raw}]}
            - not: {has: {stopBy: end, matches: cleans, has: {field: left, pattern: $FIRST}}}
            - not: {has: {stopBy: end, matches: checks, has: {stopBy: end, pattern: $FIRST}}}
  source:
    all:
      - any:
          - {kind: element_reference, regex: '^(request\.)?(params|cookies)\[', not: {regex: '\[:(tempfile|controller|action)\]$'}}
          - {kind: element_reference, regex: '^\w+_params\[', inside: {stopBy: end, kind: class, has: {field: name, regex: Controller$}}}
          - {kind: call, regex: '^params\.(fetch|dig|require)\([^()]*\)$|^request\.(body\.read|raw_post)$'}
      # Outside a request, `params` is an ordinary name for options.
      - not: {inside: {stopBy: {matches: scope}, matches: scope, any: [regex: '\bparams = ', has: {field: parameters, regex: \bparams\b}]}}
      - not: {all: [pattern: $SOURCE, inside: {stopBy: {matches: scope}, matches: scope, has: {stopBy: end, any: [{matches: checks, has: {stopBy: end, pattern: $SOURCE}}, {kind: case, has: {field: value, pattern: $SOURCE}}]}}]}
  passes:
    any:
      - any: [kind: string, kind: chained_string, kind: interpolation, kind: heredoc_body, kind: parenthesized_statements]
      - {kind: binary, has: {field: operator, regex: '^(\+|\|\|)$'}}
      - {kind: call, has: {field: method, regex: '^(to_s|to_sym|strip|downcase|upcase|presence|capitalize|camelize|classify|squish|read)$'}}
      - {kind: call, matches: joins}
      - {kind: argument_list, inside: {matches: joins}}
  joins: {kind: call, regex: '^(File\.(join|expand_path)|Rails\.root\.join|Base64\.\w*decode64|URI(\.parse)?)\([^\n]*\)$', has: {field: method, regex: 'join|expand_path|decode64|parse|URI'}}
  sets: {any: [kind: assignment, kind: operator_assignment]}
  cleans: {kind: assignment, has: {field: right, kind: call, not: {any: [matches: passes, regex: '^(params|request)\.\w+(\.read|\([^()]*\))?$']}}}
  checks:
    any:
      - {kind: call, has: {field: method, regex: 'include\?|^in\?|key\?|match|start_with\?|valid|allow|safe\w*\?|verify|permitted|^host$'}}
      - {kind: binary, has: {field: operator, regex: '^[=!]~$'}}
  scope:
    any:
      - any: [kind: program, kind: method, kind: singleton_method]
      - {any: [kind: do_block, kind: block], inside: {kind: call, regex: '^(get|post|put|patch|delete)[ (][''"%]'}}
