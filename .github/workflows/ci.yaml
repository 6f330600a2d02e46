name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions: {}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The last release is built from git's history.
          fetch-depth: 0
          persist-credentials: false
      - run: scripts/github/prepare-runner.sh
      - run: scripts/github/as-root.sh .ci/run
