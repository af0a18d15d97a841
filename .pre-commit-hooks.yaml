- id: muscle
  name: muscle
  description: Refuse a commit whose staged changes bring a high or critical finding.
  entry: muscle review --staged --automatic
  args: [--fail-on, high]
  language: python
  pass_filenames: false
  stages: [pre-commit]
