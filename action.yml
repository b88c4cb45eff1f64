name: bittrue
description: Installs bittrue, and fails the job unless a model fits its target and equals its source.

inputs:
  model:
    description: The file that the device runs. Without it, the action only installs bittrue.
  target:
    description: What runs the model, such as ethos-u55-128 or tflm. Required with a model.
  source:
    description: The model that was compiled. Required for an Ethos-U and for a C7x.
  arena:
    description: The size of the firmware's tensor arena, such as 128K. Required for an Ethos-U.
  fail-on:
    description: Findings that fail the job beside errors, as severities or ids with commas.
    default: warning
  reports:
    description: The folder for the reports.
    default: reports

runs:
  using: composite
  steps:
    - id: package
      shell: bash
      run: |
        key=$("$GITHUB_ACTION_PATH/tools/install_cached.sh" --key)
        echo "key=$key" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/bittrue
        key: ${{ steps.package.outputs.key }}
    - shell: bash
      run: |
        "$GITHUB_ACTION_PATH/tools/install_cached.sh" ~/.cache/bittrue
    # Now, since a job that fails saves nothing at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ~/.cache/bittrue
        key: ${{ steps.package.outputs.key }}
    - shell: bash
      env:
        MODEL: ${{ inputs.model }}
        TARGET: ${{ inputs.target }}
        SOURCE: ${{ inputs.source }}
        ARENA: ${{ inputs.arena }}
        FAIL_ON: ${{ inputs.fail-on }}
        REPORTS: ${{ inputs.reports }}
      run: |
        refuse() { echo "::error::bittrue: $1"; exit 2; }
        [ -n "$MODEL$TARGET$SOURCE$ARENA" ] || exit 0
        [ -n "$MODEL" ] && [ -n "$TARGET" ] || refuse "give both the inputs model and target"
        # Otherwise a file that was never compiled, or was compiled wrongly, would pass.
        case "${TARGET,,}" in
          tflite | tflm | onnx | executorch | tidl | tidl-eve | tidl-dsp) ;;
          ethos-u) refuse "the target must name the NPU and its size, as in ethos-u55-128" ;;
          ethos-u*) [ -n "$SOURCE" ] && [ -n "$ARENA" ] || refuse "an Ethos-U needs the inputs source and arena" ;;
          *) [ -n "$SOURCE" ] && [ -d "$MODEL" ] || refuse "expected a target that bittrue knows. A C7x needs a source, and a folder of artifacts as the model" ;;
        esac
        status=0
        judge() {
          bittrue "$@" --junit "$REPORTS/$1.xml" --html "$REPORTS/$1.html" --markdown "$REPORTS/$1.md" || status=1
          [ ! -f "$REPORTS/$1.md" ] || cat "$REPORTS/$1.md" >> "$GITHUB_STEP_SUMMARY"
        }
        judge check "$MODEL" --target "$TARGET" ${ARENA:+--arena "$ARENA"} ${FAIL_ON:+--fail-on "$FAIL_ON"}
        [ -z "$SOURCE" ] || judge verify "$SOURCE" "$MODEL"
        exit $status
