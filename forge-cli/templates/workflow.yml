# Make "$SUITE verdict" a required check. A pull request can edit this file, so have CODEOWNERS
# ask for a review of $GUARDED.
name: $SUITE suite

# No path filters: a required check that is filtered out never reports. A change that touches
# none of the suite's inputs reuses an earlier verdict instead.
on:
  pull_request:
    # A new base branch is an `edited`. After any other edit the last result is repeated.
    types: [opened, synchronize, reopened, edited]
  merge_group:
  # Leaves the verdicts, recordings and builds that pull requests can use.
  push:
    branches: $BRANCHES
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

# The suite runs with these, so none may write.
permissions:
  actions: read
  contents: read
  pull-requests: read

jobs:
$JOBS

  # Comments, and pushes the runs to your history server if you set one. It has tokens that may
  # write, so it runs none of the suite's code, and it has no say in the verdict.
  publish:
    needs: verdict
    if: >-
      !cancelled() && needs.verdict.outputs.verdict != 'unchanged' &&
      (github.event.pull_request.head.repo.full_name == github.repository || vars.FORGE_SERVER != '')
    continue-on-error: true
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 2
          sparse-checkout: /.github/
          sparse-checkout-cone-mode: false
      - uses: $ACTION
        with:
          name: "$SUITE"
          publish: true
          server: ${{ vars.FORGE_SERVER }}
          server-token: ${{ secrets.FORGE_TOKEN }}
