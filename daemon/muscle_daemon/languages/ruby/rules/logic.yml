id: ruby-rescue-exception
language: ruby
message: "`rescue Exception` also stops exits and signals"
note: Ctrl-C, `exit` and a lack of memory are caught too, and nothing raises them again.
metadata:
  severity: medium
  category: correctness
  fix: Rescue `StandardError`, or raise the exception again.
  first_line: true
  aliases: RescueException
rule:
  kind: rescue
  all:
    - has: {field: exceptions, has: {regex: '^(::)?Exception$'}}
    - not: {regex: '\b(raise|fail|exit|abort|throw)\b'}
    - not: {follows: {stopBy: end, kind: rescue, regex: 'SystemExit|Interrupt|Signal'}}
    # A server or a job runner hands the exception on, and means to survive everything.
    - not:
        all:
          - has: {field: variable, has: {pattern: $ERROR}}
          - has:
              field: body
              has:
                stopBy: end
                kind: identifier
                pattern: $ERROR
                inside: {any: [kind: argument_list, kind: assignment, kind: pair, kind: array, kind: then, kind: binary]}
---
id: ruby-empty-rescue
language: ruby
message: Any error is rescued and ignored
note: The failure passes without a trace, even if it is a typing mistake in the code.
metadata:
  severity: medium
  category: correctness
  fix: Handle or log it, or rescue only the class that you expect. If it cannot matter, say why in a comment.
  first_line: true
  aliases: SuppressedException
rule:
  kind: rescue
  regex: '^rescue(\s+(::)?StandardError)?(\s*=>\s*[a-z]\w*)?\s*;?\s*$'
  not:
    any:
      - precedes: {kind: comment}
      - inside: {kind: body_statement, precedes: {kind: comment}}
      # Code that only tries to read a value goes on with the one that it had.
      - inside:
          has: {any: [kind: assignment, {kind: call, has: {field: method, regex: '^(parse|read|close|stop|kill|unlink|Integer|Float)$'}}]}
          not: {regex: '\b(save|update|create|write|send|deliver|charge|execute|insert|commit|post)'}
---
id: ruby-exception-not-raised
language: ruby
message: Exception is created but not raised
note: The code carries on as if nothing were wrong.
metadata:
  severity: high
  category: correctness
  fix: Put `raise` in front of it.
  first_line: true
rule:
  kind: call
  all:
    - has: {field: method, regex: ^new$}
    - has: {field: receiver, regex: '^[A-Z][\w:]*(Error|Exception)$'}
    - matches: unused
utils:
  unused:
    any:
      - inside: {any: [kind: body_statement, kind: then, kind: else, kind: program, kind: begin]}
        precedes: {stopBy: end, regex: '^[\w@]', not: {any: [kind: rescue, kind: ensure, kind: else, kind: heredoc_body, regex: ^end$]}}
      - inside: {field: body, any: [kind: if_modifier, kind: unless_modifier], matches: unused}
      - inside: {kind: then, inside: {any: [kind: if, kind: unless], matches: unused}}
---
id: ruby-return-in-ensure
language: ruby
message: "`ensure` overrides the result"
note: A `return` here discards the method's own result and any exception in flight.
metadata:
  severity: medium
  category: correctness
  fix: Move it out of the `ensure` block.
  first_line: true
  aliases: EnsureReturn
rule:
  kind: return
  inside: {stopBy: {any: [kind: ensure, kind: method, kind: lambda, kind: block, kind: do_block]}, kind: ensure}
---
id: ruby-assignment-as-condition
language: ruby
message: Assignment used as a condition
note: This overwrites the value, and the branch is always or never taken.
metadata:
  severity: high
  category: correctness
  fix: Compare with `==`.
rule:
  kind: assignment
  has: {field: right, any: [matches: literal, {kind: binary, has: {field: left, matches: literal}, all: [has: {field: operator, regex: '^(&&|\|\|)$'}]}]}
  matches: tested
utils:
  literal:
    any:
      - any: [kind: integer, kind: float, kind: simple_symbol, kind: 'true', kind: 'false', kind: nil]
      - {kind: string, not: {has: {kind: interpolation}}}
  tested:
    any:
      - inside:
          field: condition
          any: [kind: if, kind: elsif, kind: unless, kind: while, kind: until, kind: if_modifier, kind: unless_modifier]
      - inside: {kind: parenthesized_statements, not: {has: {nthChild: 2}}, matches: tested, inside: {not: {kind: binary}}}
      - inside: {kind: binary, matches: tested}
---
id: ruby-always-true
language: ruby
message: Condition is always true
note: No value equals both constants, and a constant by itself is not compared with anything.
metadata:
  severity: high
  category: correctness
  fix: Use `include?`, or compare the value with each constant and join `!=` tests with `&&`.
rule:
  kind: binary
  has: {field: operator, regex: '^(\|\||or)$'}
  any:
    - all:
        - has: {field: left, all: [matches: unequal, has: {field: right, pattern: $FIRST}]}
        - has: {field: right, all: [matches: unequal, not: {has: {field: right, pattern: $FIRST}}]}
    - all:
        - has: {field: left, kind: binary, all: [has: {field: operator, regex: '^[=!]=$'}, has: {field: right, matches: literal}]}
        - has: {field: right, matches: literal}
utils:
  literal: {any: [kind: integer, kind: simple_symbol, {kind: string, not: {has: {kind: interpolation}}}]}
  unequal:
    kind: binary
    all:
      - has: {field: operator, regex: '^!=$'}
      - has: {field: left, pattern: $VALUE, not: {regex: 'shift|pop|next|getc|read'}}
      - has: {field: right, matches: literal}
---
id: ruby-or-in-a-list
language: ruby
message: "`||` picks only the first of these"
note: The expression is worked out before anything is matched, so the second never matches.
metadata:
  severity: high
  category: correctness
  fix: Separate them with commas.
rule:
  kind: binary
  all:
    - has: {field: operator, regex: '^(\|\||or)$'}
    - any:
        - inside: {kind: exceptions}
        - inside: {kind: pattern, inside: {kind: when}}
          has: {field: left, any: [kind: string, kind: simple_symbol, kind: integer, kind: constant]}
---
id: ruby-nil-dereference
language: ruby
message: "`$VALUE` is used when it is nil"
note: The second half runs exactly when the value is missing.
metadata:
  severity: high
  category: correctness
  fix: Swap `&&` and `||`.
rule:
  kind: binary
  any:
    - all:
        - has: {field: operator, regex: ^(&&|and)$}
        - has: {field: left, any: [pattern: '$VALUE.nil?', pattern: $VALUE == nil, pattern: '!$VALUE']}
        - has: {field: right, matches: use}
    - all:
        - has: {field: operator, regex: '^(\|\||or)$'}
        - has: {field: left, any: [pattern: '!$VALUE.nil?', pattern: $VALUE != nil]}
        - has: {field: right, matches: use}
utils:
  use:
    any:
      - kind: call
        all:
          - has: {field: receiver, pattern: $VALUE}
          - has: {field: operator, regex: ^\.$}
          - has: {field: method, not: {regex: '^(nil\?|blank\?|present\?|presence|is_a\?|kind_of\?|respond_to\?|try|to_\w+|class|inspect|equal\?)$'}}
      - {kind: element_reference, has: {field: object, pattern: $VALUE}}
      - {any: [kind: binary, kind: unary, kind: call], has: {nthChild: 1, matches: use}}
---
id: ruby-identical-operands
language: ruby
message: Both sides are the same
note: The result does not depend on the data. One side was probably meant to be something else.
metadata:
  severity: medium
  category: correctness
  fix: Correct the side that is wrong.
  aliases: BinaryOperatorWithIdenticalOperands
rule:
  kind: binary
  all:
    - has: {field: operator, regex: '^(==|!=|[<>]=?|<=>|&&|\|\||-)$'}
    - has: {field: left, pattern: $A, not: {regex: '\(|^[\d.]+$|\b(shift|pop|next|getc|gets|read|now|rand|new)\b'}}
    - has: {field: right, pattern: $A}
---
id: ruby-self-assignment
language: ruby
message: Value is assigned to itself
note: The statement changes nothing, and the attribute keeps its old value.
metadata:
  severity: medium
  category: correctness
  fix: Write `@` or `self.` on the left, or correct the right side.
  aliases: SelfAssignment
rule:
  kind: assignment
  all:
    - has: {field: left, pattern: $A, any: [kind: identifier, kind: instance_variable]}
    - has: {field: right, pattern: $A}
---
id: ruby-endless-accessor
language: ruby
message: The accessor calls itself
note: It never reaches the stored value, and ends in a SystemStackError.
metadata:
  severity: high
  category: correctness
  fix: Use the instance variable, `super` or `self[:name]`.
rule:
  any:
    - kind: assignment
      all:
        - has: {field: left, kind: call, all: [has: {field: receiver, kind: self}, has: {field: method, pattern: $NAME}]}
        - inside: {kind: body_statement, inside: {kind: method, has: {field: name, kind: setter, has: {pattern: $NAME}}}}
    - kind: call
      all:
        - has: {field: receiver, kind: self}
        - has: {field: method, pattern: $NAME}
        - not: {has: {kind: argument_list}}
        - inside:
            stopBy: {not: {any: [kind: call, kind: body_statement]}}
            kind: method
            all:
              - has: {field: name, pattern: $NAME}
              - not: {has: {kind: method_parameters}}
              - has: {field: body, not: {has: {nthChild: 2}}}
---
id: ruby-duplicate-condition
language: ruby
message: Condition repeats an earlier one
note: An earlier branch has the same condition, so this one never runs.
metadata:
  severity: medium
  category: correctness
  fix: Correct the condition, or remove the branch.
  first_line: true
  aliases: DuplicateElsifCondition DuplicateCaseCondition
rule:
  any:
    - kind: elsif
      all:
        - has: {field: condition, pattern: $TEST}
        - inside: {stopBy: {kind: if}, any: [kind: if, kind: elsif], has: {field: condition, pattern: $TEST}}
    - kind: when
      all:
        - has: {kind: pattern, pattern: $TEST, follows: {regex: ^when$}}
        - follows: {stopBy: end, kind: when, has: {kind: pattern, pattern: $TEST}}
---
id: ruby-duplicate-key
language: ruby
message: Hash key `$KEY` is given twice
note: The later value silently replaces the earlier one.
metadata:
  severity: medium
  category: correctness
  fix: Correct the key, or remove one of the entries.
  first_line: true
  aliases: DuplicateHashKey
rule:
  kind: pair
  all:
    # Comparing every pair of a long table would take too long.
    - not: {inside: {regex: '^([^,]*,){100}'}}
    - has: {field: key, any: [kind: string, kind: simple_symbol, kind: hash_key_symbol, kind: integer], pattern: $KEY}
    - follows: {stopBy: end, kind: pair, has: {field: key, pattern: $KEY}}
---
id: ruby-duplicate-method
language: ruby
message: "`$NAME` is defined twice"
note: The later definition silently replaces the earlier one.
metadata:
  severity: medium
  category: correctness
  fix: Rename or remove one of them.
  first_line: true
  aliases: DuplicateMethods
rule:
  kind: method
  all:
    - has: {field: name, pattern: $NAME}
    - follows:
        stopBy: {any: [kind: alias, kind: undef, {kind: call, regex: '^(alias_method|remove_method|undef_method|module_function)\b'}]}
        kind: method
        has: {field: name, pattern: $NAME}
---
id: ruby-unreachable-code
language: ruby
message: This code never runs
note: It comes straight after a `return` or a `raise`.
metadata:
  severity: medium
  category: correctness
  fix: Move it above that statement, or remove it.
  first_line: true
  aliases: UnreachableCode
rule:
  any: [kind: call, kind: assignment, kind: operator_assignment, kind: if, kind: unless, kind: return, kind: identifier]
  inside: {any: [kind: body_statement, kind: then, kind: else, kind: begin, kind: do]}
  follows:
    stopBy: {not: {kind: comment}}
    any: [kind: return, kind: next, kind: break, {kind: call, regex: '^raise\b', has: {field: method, regex: ^raise$}}]
---
id: ruby-shared-default
language: ruby
message: One object is shared by every key or element
note: Changing it through one of them changes it for all, and adds no key to a hash.
metadata:
  severity: medium
  category: correctness
  fix: Use the block form, as in `Hash.new { |hash, key| hash[key] = [] }` or `Array.new(3) { [] }`.
  aliases: SharedMutableDefault
rule:
  kind: call
  all:
    - has: {field: method, regex: ^new$}
    - any:
        - regex: '^Array\.new\('
          has: {field: arguments, has: {nthChild: 2, matches: mutable}}
        # A default that is only read, or replaced with `+=`, does no harm.
        - regex: '^Hash\.new\('
          has: {field: arguments, has: {nthChild: 1, matches: mutable}}
          inside: {stopBy: end, any: [kind: method, kind: class, kind: program], regex: '\]\s*<<|\]\.(push|append|add|concat|merge!)|\]\[[^\]]*\]\s*[+|]*=[^=]'}
utils:
  mutable: {any: [kind: array, kind: hash, {kind: call, regex: '^(Array|Hash|Set)\.new\b', not: {regex: freeze$}}]}
---
id: ruby-bang-result-used
language: ruby
message: The result of `$METHOD` is used
note: It returns nil when it finds nothing to change.
metadata:
  severity: medium
  category: correctness
  fix: Use the method without `!`.
rule:
  kind: call
  all:
    - has: {field: method, pattern: $METHOD, regex: '^(uniq|compact|flatten|reject|select|filter|g?sub|[lr]?strip|chomp|squeeze|downcase|upcase|capitalize|tr)!$'}
    - has: {field: receiver, pattern: $VALUE}
    - any:
        - inside: {kind: call, field: receiver, all: [has: {field: operator, regex: ^\.$}, not: {has: {field: method, regex: '^(nil\?|tap|try)$'}}]}
        - inside: {kind: assignment, has: {field: left, any: [pattern: $VALUE, kind: call, kind: instance_variable]}, not: {inside: {field: condition, not: {regex: ^$}}}}
---
id: ruby-discarded-result
language: ruby
message: Result of `$METHOD` is thrown away
note: The method returns a new value and leaves the original as it was.
metadata:
  severity: medium
  category: correctness
  fix: Assign the result, or use the method with `!`.
  aliases: Void
rule:
  kind: call
  all:
    - has: {field: method, pattern: $METHOD, regex: '^([lr]?strip|chomp|downcase|upcase|capitalize|g?sub|uniq|flatten|sort_by|squish)$'}
    - has: {field: receiver, not: {kind: constant}}
    - not: {all: [has: {field: method, regex: sub$}, has: {field: block, not: {regex: ^$}}]}
    # ImageMagick's `strip` and `flatten` are commands, which change the image.
    - not:
        all:
          - has: {field: method, regex: ^(strip|flatten)$}
          - any:
              - has: {field: receiver, regex: '(?i)(^|[_@.])(image|img|photo|picture|thumb(nail)?|magick|convert|mogrify)$'}
              - inside: {stopBy: end, kind: call, has: {field: block, regex: .}, regex: '^[^\n]*(combine_options|manipulate!|Magick)'}
    - matches: unused
utils:
  unused:
    any:
      - inside: {any: [kind: body_statement, kind: then, kind: else, kind: program]}
        precedes: {stopBy: end, regex: '^[\w@]', not: {any: [kind: rescue, kind: ensure, kind: else, kind: heredoc_body]}}
      - inside: {field: body, any: [kind: if_modifier, kind: unless_modifier], matches: unused}
---
id: ruby-modified-while-iterating
language: ruby
message: "`$LIST` is changed inside its own loop"
note: After each removal, the loop skips the next element.
metadata:
  severity: high
  category: correctness
  fix: Use `reject!` or `delete_if`, or loop over a copy.
rule:
  kind: call
  all:
    - has: {field: method, regex: ^(delete|delete_at)$}
    - has: {field: receiver, pattern: $LIST, any: [kind: identifier, kind: instance_variable]}
    - not: {precedes: {stopBy: end, any: [kind: break, kind: return]}}
    # An outer loop comes back for what was skipped.
    - not: {inside: {stopBy: {kind: method}, any: [kind: while, kind: until], has: {field: condition, has: {stopBy: end, pattern: $LIST}}}}
    - inside:
        stopBy: {kind: method}
        kind: call
        all:
          - has: {field: receiver, pattern: $LIST}
          # A hash, whose block takes two values, may lose keys in its own loop.
          - any:
              - has: {field: method, regex: ^each_with_index$}
              - all: [has: {field: method, regex: ^each$}, has: {field: block, has: {field: parameters, regex: '^\|\s*\w+\s*\|$'}}]
---
id: ruby-off-by-one
language: ruby
message: Loop runs past the end of `$LIST`
note: The last round reads one element past the end, and gets nil.
metadata:
  severity: high
  category: correctness
  fix: Stop before the size, with `...`, `<` or `each_index`.
  first_line: true
rule:
  any: [kind: call, kind: for, kind: while]
  all:
    - any:
        - all:
            - has: {field: receiver, kind: parenthesized_statements, has: {matches: range}}
            - has: {field: block, has: {field: parameters, has: {pattern: $I}}}
        - all:
            - {regex: ^0\.upto, has: {field: arguments, has: {matches: size}}}
            - has: {field: block, has: {field: parameters, has: {pattern: $I}}}
        - {kind: for, all: [has: {field: value, has: {matches: range}}, has: {field: pattern, pattern: $I}]}
        - kind: while
          has: {field: condition, all: [has: {field: operator, regex: ^<=$}, has: {field: left, pattern: $I}, has: {field: right, matches: size}]}
    - has: {stopBy: end, pattern: '$LIST[$I]'}
utils:
  range: {kind: range, regex: '^0\s*\.\.[^.]', has: {field: end, matches: size}}
  size: {kind: call, all: [has: {field: method, regex: ^(length|size|count)$}, has: {field: receiver, pattern: $LIST}]}
---
id: ruby-render-without-return
language: ruby
message: The action carries on after a render or a redirect
note: Neither ends the action, so the code below still runs, and a second one raises DoubleRenderError.
metadata:
  severity: high
  category: correctness
  fix: Write `return` in front of it.
  first_line: true
rule:
  kind: call
  matches: response
  inside:
    any:
      - {any: [kind: if_modifier, kind: unless_modifier], matches: guard}
      - kind: then
        not: {regex: '\b(return|raise|throw)\b'}
        inside: {any: [kind: if, kind: unless], matches: guard}
utils:
  response: {kind: call, regex: '^(redirect_to|redirect_back|render|head)\b', not: {has: {field: receiver, not: {regex: ^$}}}}
  guard:
    inside:
      kind: body_statement
      not: {regex: 'performed\?'}
      inside: {kind: method, inside: {inside: {kind: class, has: {field: name, regex: Controller$}}}}
    not: {precedes: {stopBy: end, regex: '\breturn\b'}}
    precedes:
      stopBy: end
      any:
        - matches: response
        - {kind: if, all: [has: {field: consequence, has: {matches: response}}, has: {field: alternative, has: {matches: response}}]}
---
id: ruby-default-overrides-false
language: ruby
message: "`false` is replaced by the default"
note: "`||` takes false for a missing value, so the option can never be switched off."
metadata:
  severity: medium
  category: correctness
  fix: Use `fetch(key, true)`, or test for nil.
rule:
  any:
    - {kind: binary, all: [has: {field: operator, regex: '^\|\|$'}, has: {field: right, kind: 'true'}, has: {field: left, kind: element_reference}]}
    - {kind: operator_assignment, regex: '\|\|=\s*true$', has: {field: left, kind: element_reference, regex: '^@?(opt|config|settings|params|args)'}}
  not: {regex: ^ENV}
---
id: ruby-integer-division
language: ruby
message: The division rounds down before the result becomes a float
note: Dividing two integers drops the remainder, so 1 / 2 gives 0.0 here.
metadata:
  severity: medium
  category: correctness
  fix: Use `fdiv`, or call `to_f` on one side before dividing.
rule:
  kind: call
  all:
    - has: {field: method, regex: ^(to_f|ceil)$}
    - has:
        field: receiver
        kind: parenthesized_statements
        not: {regex: 'to_[fdr]\b|\d\.\d|Float|BigDecimal|Rational'}
        has:
          kind: binary
          all:
            - has: {field: operator, regex: ^/$}
            - has: {field: left, regex: '\.(count|size|length|to_i)$'}
            - has: {field: right, regex: '\.(count|size|length|to_i)$|^\d+$|^(?i:per_page|page_size|batch_size)$'}
---
id: ruby-not-interpolated
language: ruby
message: Single quotes do not interpolate
note: The text shows the braces and the name, in place of the value.
metadata:
  severity: medium
  category: correctness
  fix: Use double quotes.
  aliases: InterpolationCheck
rule:
  kind: string
  regex: '^''[^"]*#\{@?[a-z_][\w.]*\}[^"]*''$'
  inside:
    any:
      - {kind: argument_list, follows: {regex: '^(puts|print|raise|warn|abort|info|error|debug|redirect_to)$'}}
      - {kind: pair, has: {field: key, regex: ^(notice|alert|subject|error)$}}
      - {kind: body_statement, inside: {kind: method}}
---
id: ruby-misspelt-initialize
language: ruby
message: "`$NAME` is not the constructor"
note: Ruby calls only `initialize`, so this never runs.
metadata:
  severity: high
  category: correctness
  fix: Name it `initialize`.
  first_line: true
rule:
  kind: method
  has: {field: name, pattern: $NAME, regex: ^(initialise|initalize|intialize|initilize|initiailze|initializ|__init__)$}
  not: {inside: {has: {kind: method, has: {field: name, regex: ^initialize$}}}}
---
id: ruby-comma-in-word-list
language: ruby
message: The commas become part of the words
note: A `%w` list is split at spaces only.
metadata:
  severity: medium
  category: correctness
  fix: Remove the commas and the quotes.
  first_line: true
  aliases: PercentStringArray PercentSymbolArray
rule:
  any: [kind: string_array, kind: symbol_array]
  regex: '^%[wWiI].\s*([''":]?\w+[''"]?,\s+)+[''":]?\w+[''"]?,?\s*.$'
---
id: ruby-removed-method
language: ruby
message: This method was removed from Ruby
note: Since Ruby 3.2 at the latest, the call raises NoMethodError.
metadata:
  severity: medium
  category: correctness
  fix: Use `exist?`, `CGI.escape` or `BigDecimal()`.
  aliases: DeprecatedClassMethods UriEscapeUnescape
rule:
  kind: call
  any:
    - all: [has: {field: receiver, regex: ^(File|Dir)$}, has: {field: method, regex: '^exists\?$'}]
    - all: [has: {field: receiver, regex: ^URI$}, has: {field: method, regex: ^(escape|unescape|encode|decode)$}]
    - all: [has: {field: receiver, regex: ^BigDecimal$}, has: {field: method, regex: ^new$}]
  not: {inside: {stopBy: end, any: [kind: if, kind: conditional], has: {field: condition, regex: 'respond_to|VERSION|defined'}}}
---
id: ruby-debugger-left
language: ruby
message: A breakpoint was left in
note: The program stops here and waits for input, or fails where the debugger is not installed.
metadata:
  severity: medium
  category: correctness
  fix: Remove it.
  aliases: Debugger
rule:
  any: [kind: call, kind: identifier]
  regex: '^(binding\.(pry|irb|break|remote_pry)|byebug|debugger)$'
  inside: {any: [kind: body_statement, kind: then, kind: else, kind: block_body, kind: program]}
  not: {inside: {stopBy: end, kind: method, regex: '^def [\w.]*(debug|console|pry|irb)|\bdebugger ='}}
---
id: ruby-file-not-closed
language: ruby
message: "`$NAME` is never closed"
note: What was written may stay in the buffer, and each call leaks a file.
metadata:
  severity: medium
  category: correctness
  fix: Pass a block to `File.open`.
  first_line: true
rule:
  kind: assignment
  all:
    - has: {field: right, kind: call, regex: '^File\.(open|new)\b', has: {field: method, regex: ^(open|new)$}, not: {has: {field: block, not: {regex: ^$}}}}
    - has: {field: left, kind: identifier, pattern: $NAME}
    - inside: {stopBy: end, any: [kind: method, kind: singleton_method], not: {regex: '\.close\b|flock|\.sync\b'}}
    - precedes: {stopBy: end, has: {stopBy: end, kind: identifier, pattern: $NAME}}
    - not:
        inside:
          stopBy: {any: [kind: method, kind: singleton_method]}
          has: {stopBy: end, kind: identifier, pattern: $NAME, not: {any: [inside: {kind: call}, inside: {field: left, any: [kind: assignment, kind: binary]}]}}
