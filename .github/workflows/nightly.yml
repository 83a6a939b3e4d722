# cuwhy uses some of PyTorch's private names. This tells of a change before it is released.
name: PyTorch nightly

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nightly:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # `cuwhy scan` needs user namespaces, and the sanitizers a fixed address space.
      options: --privileged
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make build-tests && scripts/setup tools nvcc torch-release libraries
      - name: Put the nightly build in place of the release
        run: >-
          ~/.cache/cuwhy/envs/torch-release/bin/python -m pip install --no-cache-dir --pre --upgrade
          --index-url https://download.pytorch.org/whl/nightly/cu130 torch torchvision
      - run: ~/.cache/cuwhy/envs/tools/bin/pytest -n auto --dist loadfile -m "not slow" -k "torch-release or test_scanned_jobs"
