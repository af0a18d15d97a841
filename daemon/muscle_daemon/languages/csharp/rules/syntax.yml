# Not a finding, since the grammar has gaps of its own. The file is named as partly analyzed.
id: csharp-unparsed
language: csharp
message: Could not be parsed
note: Rules may miss what is near it.
metadata: {severity: info, category: coverage, fix: Check the syntax.}
rule:
  kind: ERROR
