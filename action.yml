name: Forge Harness
description: Runs the agent's suites against the base branch's agent and snapshot, and reports one verdict.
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
    description: Judge, and unless that fails record the snapshots in the checkout. No score is lowered.
    default: "false"
  publish:
    description: Run nothing, and comment on and push the runs that an earlier job uploaded.
    default: "false"
  secrets:
    description: Variables that only the suites are given, one `NAME=value` a line.
    default: ""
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
    description: The token for that comment, and for reading the present base and the last result. No suite is given it.
    default: ${{ github.token }}
  server:
    description: The address of a `forge-harness serve` to push the runs to.
    default: ""
  server-token:
    description: That server's token. No suite is given it.
    default: ""
  retention-days:
    description: How long the uploaded runs are kept.
    default: "30"
  name:
    description: Tells one use of the action from another. The jobs of one check share it.
    default: forge-harness

outputs:
  verdict:
    description: >-
      `promote`, `hold`, `reject` or `invalid`. In a shard's job, `shard`. After an edit of only a
      pull request's title or description, `unchanged`.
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
        if [ -f source ]; then files=(source); else files=(Cargo.toml Cargo.lock forge-* internal); fi
        digest=$(find "${files[@]}" -type f -print0 | LC_ALL=C sort -z | xargs -0 cat | git hash-object --stdin)
        echo "key=$RUNNER_OS.$RUNNER_ARCH.$digest" >> "$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/forge-harness-command/bin" >> "$GITHUB_PATH"

    # A release has the file `prebuilt`, with the key, SHA-256 and address of each of its binaries.
    - id: prebuilt
      name: Download the command
      shell: bash
      run: |
        read -r _ digest url < <(grep -s "^$KEY " "$GITHUB_ACTION_PATH/prebuilt") || exit 0
        download=$RUNNER_TEMP/forge-harness-download
        if curl --silent --show-error --fail --location --retry 2 --max-time 120 --output "$download" "$url" &&
          [[ $(openssl dgst -sha256 -r < "$download") = "$digest "* ]]; then
          [ "$RUNNER_OS" != Windows ] || ending=.exe
          mkdir -p "$RUNNER_TEMP/forge-harness-command/bin"
          install "$download" "$RUNNER_TEMP/forge-harness-command/bin/forge-harness$ending"
          echo installed=true >> "$GITHUB_OUTPUT"
        else
          echo "::warning::$url gave no file with the release's digest, so the command is built instead."
        fi
      env:
        KEY: ${{ steps.source.outputs.key }}

    # A job that runs a suite can write to the cache, so a job that publishes takes nothing from it.
    - id: command
      name: Restore the command
      if: inputs.publish != 'true' && steps.prebuilt.outputs.installed != 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/forge-harness-command
        key: forge-command.${{ steps.source.outputs.key }}

    - name: Build the command
      if: steps.prebuilt.outputs.installed != 'true' && steps.command.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        from=(--path forge-cli)
        if [ -f source ]; then
          from=()
          while IFS= read -r word; do from+=("${word%$'\r'}"); done < source
        fi
        # No build script gets the job's keys. Those of cargo and git may be needed to fetch.
        shopt -s nocasematch
        for name in $(compgen -e); do
          case $name in
            CARGO_* | GIT_* | *_PROXY) ;;
            *KEY* | *TOKEN* | *SECRET* | *PASS* | *CREDENTIAL*) unset "$name" ;;
            *) [[ ${!name} != *://*@* ]] || unset "$name" ;;
          esac
        done
        exec cargo install --locked --debug --force --root "$RUNNER_TEMP/forge-harness-command" \
          --target-dir "$RUNNER_TEMP/forge-harness-build" --no-default-features "${from[@]}"

    - name: Keep the command
      if: inputs.publish != 'true' && steps.prebuilt.outputs.installed != 'true' && steps.command.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/forge-harness-command
        key: forge-command.${{ steps.source.outputs.key }}

    - name: Download the shards
      if: inputs.merge == 'true'
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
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
        INPUT_PUBLISH: ${{ inputs.publish }}
        INPUT_SECRETS: ${{ inputs.secrets }}
        INPUT_RETIRED: ${{ inputs.retired }}
        INPUT_REUSE: ${{ inputs.reuse }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_NAME: ${{ inputs.name }}

    - name: Download the reports
      if: inputs.publish == 'true'
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.plan.outputs.folder }}/reports

    - id: verdicts
      name: Restore earlier verdicts
      if: steps.plan.outputs.verdicts != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/kept
        key: ${{ steps.plan.outputs.verdicts }}${{ steps.plan.outputs.attempt }}
        restore-keys: ${{ steps.plan.outputs.verdicts }}

    - id: target
      name: Restore the build
      if: steps.plan.outputs.build != '' && steps.verdicts.outputs.cache-matched-key == ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.target }}
        key: ${{ steps.plan.outputs.build }}

    # Only the target folders: a base's checkout has copies of files such as `.env`.
    - id: bases
      name: Restore the base's build
      if: steps.plan.outputs.bases != '' && steps.verdicts.outputs.cache-matched-key == ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/base-builds/*/target
        key: ${{ steps.plan.outputs.bases }}

    - id: build
      name: Build the suites
      if: steps.plan.outputs.calls != '' && steps.verdicts.outputs.cache-matched-key == ''
      shell: bash
      run: forge-harness action build "$FOLDER"
      env:
        FOLDER: ${{ steps.plan.outputs.folder }}
        RESTORED: ${{ steps.target.outputs.cache-matched-key }}

    # Before any suite runs, so that it holds nothing that was made with a key.
    - name: Keep the build
      if: steps.plan.outputs.build != '' && steps.build.outputs.built == 'true' && steps.target.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.target }}
        key: ${{ steps.plan.outputs.build }}

    - name: Keep the base's build
      if: steps.plan.outputs.bases != '' && steps.build.outputs.bases == 'true' && steps.bases.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/base-builds/*/target
        key: ${{ steps.plan.outputs.bases }}

    - name: Restore the call cache
      if: steps.plan.outputs.calls != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/calls
        key: ${{ steps.plan.outputs.calls }}${{ steps.plan.outputs.attempt }}
        restore-keys: ${{ steps.plan.outputs.calls }}

    - name: Restore the recordings
      if: steps.plan.outputs.recordings != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/recordings
        key: ${{ steps.plan.outputs.recordings }}${{ steps.plan.outputs.attempt }}
        restore-keys: ${{ steps.plan.outputs.recordings }}

    - id: models
      name: Restore the local models
      if: steps.plan.outputs.calls != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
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
        INPUT_SECRETS: ${{ inputs.secrets }}

    - name: Keep the verdicts
      if: steps.judge.outputs.verdicts == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/kept
        key: ${{ steps.plan.outputs.verdicts }}${{ steps.plan.outputs.attempt }}

    - name: Keep the call cache
      if: steps.judge.outputs.calls == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/calls
        key: ${{ steps.plan.outputs.calls }}${{ steps.plan.outputs.attempt }}

    # Never a pull request's, which would hide the newer ones of the default branch from it.
    - name: Keep the recordings
      if: steps.judge.outputs.recordings == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/recordings
        key: ${{ steps.plan.outputs.recordings }}${{ steps.plan.outputs.attempt }}

    - name: Keep the local models
      if: steps.judge.outputs.models != '' && steps.judge.outputs.models != steps.models.outputs.cache-matched-key
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.folder }}/models
        key: ${{ steps.judge.outputs.models }}

    - id: upload
      name: Upload the reports
      if: inputs.publish != 'true'
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.plan.outputs.folder }}/reports
        if-no-files-found: ignore
        overwrite: true
        retention-days: ${{ inputs.retention-days }}

    # A fork's pull request has no token, and a server that is down changes no verdict.
    - name: Push the runs
      if: inputs.server != '' && inputs.server-token != '' && steps.plan.outputs.unchanged != 'true'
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
