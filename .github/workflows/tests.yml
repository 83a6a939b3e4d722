name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  without-pytorch:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # `cuwhy scan` needs user namespaces, and the sanitizers a fixed address space.
      options: --privileged
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, check, test-sanitized]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make ${{ matrix.target }}

  with-pytorch:
    # The environments take 30 GB, more than a standard runner has. Name a larger one in this variable.
    if: vars.LARGE_RUNNER != ''
    runs-on: ${{ vars.LARGE_RUNNER }}
    container:
      image: debian:12
      # `cuwhy scan` needs user namespaces, and the sanitizers a fixed address space.
      options: --privileged
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make test
