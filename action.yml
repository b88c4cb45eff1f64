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
  sram:
    description: The size of an Ethos-U's SRAM. Required for a model that needs SRAM beside its arena.
  fail-on:
    description: Findings that fail the job beside errors, as severities or ids with commas.
    default: warning,cpu-fallback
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
        SRAM: ${{ inputs.sram }}
        FAIL_ON: ${{ inputs.fail-on }}
        REPORTS: ${{ inputs.reports }}
      run: |
        complain() {
          printf '## bittrue %s: ❌ error\n\n' "$1" >> "$GITHUB_STEP_SUMMARY"
          sed 's/^/    /' <<< "$2" >> "$GITHUB_STEP_SUMMARY"
        }
        refuse() { echo "::error::bittrue: $1"; complain action "$1"; exit 2; }
        [ -n "$MODEL$TARGET$SOURCE$ARENA$SRAM" ] || exit 0
        [ -n "$MODEL" ] && [ -n "$TARGET" ] || refuse "give both the inputs model and target"
        # Otherwise a file that was never compiled, or was compiled wrongly, would pass.
        case "${TARGET,,}" in
          tflite | onnx | executorch | tidl | tidl-eve | tidl-dsp) ;;
          tflm) FAIL_ON="tflm-needs-npu${FAIL_ON:+,$FAIL_ON}" ;;
          ethos-u) refuse "the target must name the NPU and its size, as in ethos-u55-128" ;;
          ethos-u*) [ -n "$SOURCE" ] && [ -n "$ARENA" ] || refuse "an Ethos-U needs the inputs source and arena" ;;
          *) [ -n "$SOURCE" ] && [ -d "$MODEL" ] || refuse "expected a target that bittrue knows. A C7x needs a source, and a folder of artifacts as the model" ;;
        esac
        if [ -n "$SOURCE" ] && [[ $(bittrue inspect "$SOURCE" --json 2>&1) =~ \"target\":\ \"(ethos-u|tidl-c7x) ]]; then
          refuse "the source is itself a compiled model; give the model that was compiled"
        fi
        status=0
        judge() {
          local own=0
          text=$(bittrue "$@" --junit "$REPORTS/$1.xml" --html "$REPORTS/$1.html" --markdown "$REPORTS/$1.md" 2>&1) || own=$?
          echo "$text"
          case $own in
            0 | 1 | 3) cat "$REPORTS/$1.md" >> "$GITHUB_STEP_SUMMARY" ;;
            *) complain "$1" "$text" ;;
          esac
          [ $own = 0 ] || status=1
        }
        judge check "$MODEL" --target "$TARGET" ${ARENA:+--arena "$ARENA"} ${SRAM:+--sram "$SRAM"} ${FAIL_ON:+--fail-on "$FAIL_ON"}
        if [ -z "$SRAM" ] && [[ $text = *"Dedicated SRAM bytes"* ]]; then
          refuse "the model was compiled for dedicated SRAM; give its size as the input sram, or compile for another memory mode"
        fi
        [ -z "$SOURCE" ] || judge verify "$SOURCE" "$MODEL"
        exit $status
