  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: $SHARDS
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          # The checkout keeps no token, so it has to bring every possible base along.
          persist-credentials: false
          fetch-depth: 0
$SETUP
      - uses: $ACTION
        with:
          name: "$SUITE"
          suites: "$SUITE"
          working-directory: $FOLDER
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          secrets: |
            OPENAI_API_KEY=${{ secrets.OPENAI_API_KEY }}
            ANTHROPIC_API_KEY=${{ secrets.ANTHROPIC_API_KEY }}

  verdict:
    # A run by hand holds a branch to its own snapshot, so it must not pass for the required check.
    name: $SUITE verdict${{ github.event_name == 'workflow_dispatch' && ' (by hand)' || '' }}
    needs: shard
    # Without this a failed shard would skip the job, and GitHub counts that as a pass.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 20
    outputs:
      verdict: ${{ steps.suite.outputs.verdict }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          # The checkout keeps no token, so it has to bring every possible base along.
          persist-credentials: false
          fetch-depth: 0
      - id: suite
        uses: $ACTION
        with:
          name: "$SUITE"
          suites: "$SUITE"
          working-directory: $FOLDER
          merge: true
          comment: false
      - name: Fail unless every shard succeeded
        if: needs.shard.result != 'success'
        run: exit 1
