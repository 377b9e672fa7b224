# A model can change behind its name. This judges the default branch afresh and fails if it got
# worse. Otherwise it offers a pull request with the scores that have risen, or with a first
# snapshot. It never lowers a score.
name: $SUITE drift

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  record:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    outputs:
      patch: ${{ steps.upload.outputs.artifact-id }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
$SETUP
      - uses: $ACTION
        with:
          name: "$SUITE"
          suites: "$SUITE"
          working-directory: $FOLDER
          record: true
          secrets: |
            OPENAI_API_KEY=${{ secrets.OPENAI_API_KEY }}
            ANTHROPIC_API_KEY=${{ secrets.ANTHROPIC_API_KEY }}
      - name: Collect what was recorded
        run: |
          git add -- '*.snap'
          git add --update -- '*.recording.jsonl' 2> /dev/null || true
          git diff --cached --quiet || git diff --cached > "$RUNNER_TEMP/snapshot.patch"
      - id: upload
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: snapshot.patch
          path: ${{ runner.temp }}/snapshot.patch
          if-no-files-found: ignore
          overwrite: true
          retention-days: 7

  # A job of its own, so that no agent runs beside a token that may push.
  propose:
    needs: record
    if: needs.record.outputs.patch != ''
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: snapshot.patch
          path: ${{ runner.temp }}
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: refresh-$SUITE-snapshot
        run: |
          git switch --create "$BRANCH"
          git apply --index --include='*.snap' --include='*.recording.jsonl' \
            "$RUNNER_TEMP/snapshot.patch"
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message 'Raise the bar of $SUITE'
          git push --force origin "$BRANCH"
          if [ -z "$(gh pr list --head "$BRANCH" --json number --jq '.[].number')" ]; then
            gh pr create --head "$BRANCH" --title 'Raise the bar of $SUITE' \
              --body 'Recorded on schedule. Close and reopen this to start its checks.' ||
              # By default a repository does not let Actions open pull requests.
              echo "Open a pull request: $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/compare/$BRANCH" \
                >> "$GITHUB_STEP_SUMMARY"
          fi
