name: mlci
description: Judges the commit's model, records the verdict in the ledger, and uploads the report.

inputs:
  token:
    description: For the pull request's comment; leave it empty for none.
    default: ${{ github.token }}
  working-directory:
    description: The project's folder.
    default: .
  baseline:
    description: A revision to compare with, in place of the usual baseline.
    default: ""
  install:
    description: Whether to install this version of mlci into the job's Python.
    default: "true"
  extras:
    description: Extras to install with it, such as "onnx,skops".
    default: ""
  artifact:
    description: The name of the report's artifact, which differs between the jobs of a matrix.
    default: mlci-report

outputs:
  passed:
    description: '"true" or "false".'
    value: ${{ steps.judge.outputs.passed }}
  commit:
    description: The commit that was judged; empty if the run stopped without a verdict.
    value: ${{ steps.judge.outputs.commit }}
  baseline:
    description: The commit that the model was compared with.
    value: ${{ steps.judge.outputs.baseline }}
  steps-left:
    description: The fewest steps that a gate's test set has left.
    value: ${{ steps.judge.outputs.steps-left }}
  report:
    description: The path of the HTML report.
    value: ${{ steps.report.outputs.path }}

# Inputs reach the shell only as variables, so that they stay text.
runs:
  using: composite
  steps:
    - name: Install mlci
      if: inputs.install == 'true'
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"

    - name: Judge the commit
      id: judge
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        BASELINE: ${{ inputs.baseline }}
      run: |
        status=0
        python -m mlci run --push ${BASELINE:+"--baseline=$BASELINE"} || status=$?
        echo "status=$status" >> "$GITHUB_OUTPUT"

    - name: Write the report
      id: report
      if: steps.judge.outputs.commit != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        if python -m mlci report HEAD --out "$RUNNER_TEMP/mlci-report.html"; then
          echo "path=$RUNNER_TEMP/mlci-report.html" >> "$GITHUB_OUTPUT"
        fi

    - name: Upload the report
      if: steps.report.outputs.path != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.report.outputs.path }}
        overwrite: true

    - name: End with the verdict
      shell: bash
      env:
        STATUS: ${{ steps.judge.outputs.status }}
      run: exit "$STATUS"
