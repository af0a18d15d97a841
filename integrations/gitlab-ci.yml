# Reviews a merge request with muscle. docs/reference/teams.md says which variables it needs.
muscle-review:
  image: python:3.13
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # Two runs at once could each post the same comment.
  resource_group: muscle-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"
    MUSCLE_FAIL_ON: high
  before_script:
    # Isolated mode keeps a module in the merge request from standing in for pip.
    - python -I -m pip install --quiet "$MUSCLE_SOURCE"
  script:
    - muscle pr review ${MUSCLE_FAIL_ON:+--fail-on "$MUSCLE_FAIL_ON"}
