name: CI

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          # One check installs the command from this checkout as a git repository.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ~/.cache/forge-harness-ci
          key: tools-${{ hashFiles('.ci/*', 'scripts/**') }}
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      - run: .ci/run

  # The action, on the examples that need no model.
  examples:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          # The agent runs in this checkout, so it keeps no token, and has its base commit already.
          persist-credentials: false
          fetch-depth: ${{ github.event_name == 'merge_group' && '0' || '2' }}
      - uses: ./
        with:
          working-directory: examples
          suites: support extraction scripted
          comment: false
