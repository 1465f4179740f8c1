# Builds a wheel and a binary for each platform, and keeps them as the run's artifacts. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --locked --compression-level 9 --out dist
      - name: Install it, and run a sweep outside the checkout
        run: |
          pip install dist/*.whl
          cd "$(mktemp -d)"
          svep init
          svep run ask --tickets fixtures/triage/tickets.csv --config fixtures/triage/sweep.toml --truth label
      - name: Pack the wheel's binary
        run: |
          binary=$(command -v svep)
          mkdir out
          cp dist/*.whl out/
          tar -czf "out/svep-$TARGET.tar.gz" LICENSE -C "$(dirname "$binary")" svep
      - uses: actions/upload-artifact@v4
        with:
          name: svep-${{ matrix.target }}
          path: out/
