name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      # The tests download the control plane, moto and OpenTofu into the second folder.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/windlass/tools
          key: downloads-${{ hashFiles('Cargo.lock', 'crates/sandbox/src/tools/mod.rs', 'crates/sandbox/src/aws/mod.rs') }}
      - run: .ci/run
