# Checks a PyTorch extension's kernels on each push, with no GPU. Copy it to .github/workflows, and set the
# repository's variable CUWHY to what pip should install: the address of a cuwhy wheel.
name: CUDA checks

on: [push, pull_request]

permissions:
  contents: read

jobs:
  cuwhy:
    runs-on: ubuntu-latest
    # Only for nvcc. Its major version must be that of your PyTorch's CUDA.
    container: nvidia/cuda:13.0.0-devel-ubuntu24.04
    env:
      # cuwhy executes PTX. With line information, a finding has the kernel's line.
      TORCH_CUDA_ARCH_LIST: 8.0+PTX
      NVCC_APPEND_FLAGS: -lineinfo
      CUWHY: ${{ vars.CUWHY }}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git python3-dev python3-venv
      - uses: actions/checkout@v4
      - run: python3 -m venv /opt/env && echo /opt/env/bin >> "$GITHUB_PATH"
      - run: pip install --no-cache-dir "$CUWHY" torch ninja pytest setuptools
      - run: pip install --no-build-isolation .
      - run: cuwhy run --checks all --require-clean --report cuwhy.md python -m pytest tests/
      - if: always() && hashFiles('cuwhy.md') != ''
        run: cat cuwhy.md >> "$GITHUB_STEP_SUMMARY"
