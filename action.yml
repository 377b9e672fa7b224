name: Forge Harness
description: Runs the agent's suites against the base branch's bar, and reports one verdict.
branding:
  icon: check-circle
  color: orange

inputs:
  suites:
    description: The suites to run, each as `name` or `package/name`. By default, all.
    default: ""
  working-directory:
    description: Only the suites in or under this folder are run.
    default: .
  features:
    description: Cargo features to build them with.
    default: ""
  shard:
    description: Run only this slice of the cases, such as `2/8`, for a later job to merge.
    default: ""
  merge:
    description: Run nothing, and give the verdict of this workflow's shards.
    default: "false"
  record:
    description: Judge, and unless that fails record the snapshots afresh in the checkout.
    default: "false"
  retired:
    description: The base branch's suites that a pull request means to remove.
    default: ""
  reuse:
    description: Reuse the verdict of an earlier run that had the same inputs.
    default: "true"
  ignore:
    description: Files that no verdict depends on, as globs from the repository's root, one a line.
    default: ""
  key:
    description: Anything outside the checkout that verdicts depend on, such as a service's version.
    default: ""
  comment:
    description: Keep one comment on the pull request up to date.
    default: "true"
  token:
    description: The token for that comment. No suite is given it.
    default: ${{ github.token }}
  server:
    description: The address of a `forge-harness serve` to push the runs to.
    default: ""
  server-token:
    description: That server's token. No suite is given it.
    default: ""
  name:
    description: Tells one use of the action from another. Shards and their merge share one.
    default: forge-harness

outputs:
  verdict:
    description: "`promote`, `hold`, `reject` or `invalid`. In a shard's job, `shard`."
    value: ${{ steps.publish.outputs.verdict || 'invalid' }}
  reports:
    description: The folder that holds each suite's run.
    value: ${{ steps.plan.outputs.folder }}/reports

# No `run` has an expression in it: whatever a step needs, it gets as a variable.
runs:
  using: composite
  steps:
    # A copy of this file that `forge-harness init` made has no sources beside it, but a file
    # `source` with the arguments for `cargo install`, one a line.
    - id: source
      name: Identify the command's source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        if [ -f source ]; then files=(source); else files=(Cargo.toml Cargo.lock forge-*); fi
        digest=$(find "${files[@]}" -type f -print0 | sort -z | xargs -0 cat | git hash-object --stdin)
        echo "key=forge-command.$RUNNER_OS.$RUNNER_ARCH.$digest" >> "$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/forge-harness-command/bin" >> "$GITHUB_PATH"

    - id: command
      name: Restore the command
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/forge-harness-command
        key: ${{ steps.source.outputs.key }}

    - name: Build the command
      if: steps.command.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        from=(--path forge-cli)
        if [ -f source ]; then
          from=()
          while IFS= read -r word; do from+=("${word%$'\r'}"); done < source
        fi
        cargo install --locked --debug --force --root "$RUNNER_TEMP/forge-harness-command" \
          --target-dir "$RUNNER_TEMP/forge-harness-build" --no-default-features "${from[@]}"

    - name: Keep the command
      if: steps.command.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/forge-harness-command
        key: ${{ steps.source.outputs.key }}

    - name: Download the shards
      if: inputs.merge == 'true'
      uses: actions/download-artifact@v4
      with:
        pattern: ${{ inputs.name }}.shard-*
        path: ${{ runner.temp }}/forge-harness/${{ inputs.name }}.shards

    - id: plan
      name: Find the suites and their bar
      shell: bash
      run: forge-harness action plan
      env:
        INPUT_SUITES: ${{ inputs.suites }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_FEATURES: ${{ inputs.features }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_RECORD: ${{ inputs.record }}
        INPUT_RETIRED: ${{ inputs.retired }}
        INPUT_REUSE: ${{ inputs.reuse }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_NAME: ${{ inputs.name }}

    - name: Restore earlier verdicts
      if: steps.plan.outputs.verdicts != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.plan.outputs.folder }}/kept
        key: ${{ steps.plan.outputs.verdicts }}${{ steps.plan.outputs.attempt }}
        restore-keys: ${{ steps.plan.outputs.verdicts }}

    - name: Restore the call cache
      if: steps.plan.outputs.calls != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.plan.outputs.folder }}/calls
        key: ${{ steps.plan.outputs.calls }}${{ steps.plan.outputs.attempt }}
        restore-keys: ${{ steps.plan.outputs.calls }}

    - id: models
      name: Restore the local models
      if: steps.plan.outputs.calls != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.plan.outputs.folder }}/models
        key: forge-models.${{ steps.plan.outputs.attempt }}
        restore-keys: forge-models.

    - id: judge
      name: Judge
      shell: bash
      run: forge-harness action judge "$FOLDER"
      env:
        FOLDER: ${{ steps.plan.outputs.folder }}

    - name: Keep the verdicts
      if: steps.judge.outputs.verdicts == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.plan.outputs.folder }}/kept
        key: ${{ steps.plan.outputs.verdicts }}${{ steps.plan.outputs.attempt }}

    - name: Keep the call cache
      if: steps.judge.outputs.calls == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.plan.outputs.folder }}/calls
        key: ${{ steps.plan.outputs.calls }}${{ steps.plan.outputs.attempt }}

    - name: Keep the local models
      if: steps.judge.outputs.models != '' && steps.judge.outputs.models != steps.models.outputs.cache-matched-key
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.plan.outputs.folder }}/models
        key: ${{ steps.judge.outputs.models }}

    - id: upload
      name: Upload the reports
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.plan.outputs.folder }}/reports
        if-no-files-found: ignore
        overwrite: true

    # A fork's pull request has no token, and a server that is down changes no verdict.
    - name: Push the runs
      if: inputs.server != '' && inputs.server-token != ''
      shell: bash
      run: forge-harness push "$FOLDER/reports" || echo "::warning::The runs were not all pushed to the history."
      env:
        FOLDER: ${{ steps.plan.outputs.folder }}
        FORGE_SERVER: ${{ inputs.server }}
        FORGE_TOKEN: ${{ inputs.server-token }}

    - id: publish
      name: Give the verdict
      shell: bash
      run: forge-harness action publish "$FOLDER"
      env:
        FOLDER: ${{ steps.plan.outputs.folder }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        INPUT_TOKEN: ${{ inputs.token }}
