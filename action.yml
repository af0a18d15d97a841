name: muscle review
description: Review a pull request with muscle, and keep its comments up to date.
inputs:
  fail-on:
    description: Fail the job on a finding this severe, or worse. Leave it empty never to fail.
    default: high
  token:
    description: A token that may comment on the pull request.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Install muscle
      shell: bash
      # Isolated mode keeps a module in the pull request from standing in for venv or pip.
      run: |
        python3 -I -m venv "$RUNNER_TEMP/muscle"
        "$RUNNER_TEMP/muscle/bin/python" -I -m pip install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Review the pull request
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: '"$RUNNER_TEMP/muscle/bin/muscle" pr review ${FAIL_ON:+--fail-on "$FAIL_ON"}'
