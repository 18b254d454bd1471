# Builds the wheels for a tag, tries each one, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The containers have an old glibc, so that the wheels install on most systems.
          - { os: ubuntu-latest, container: quay.io/pypa/manylinux_2_28_x86_64, python: python3.12 }
          - { os: ubuntu-24.04-arm, container: quay.io/pypa/manylinux_2_28_aarch64, python: python3.12 }
          - { os: macos-latest, python: python }
          - { os: macos-15-intel, python: python }
          - { os: windows-latest, python: python }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 180
    defaults:
      run:
        shell: bash
    env:
      PYTHON: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        if: ${{ !matrix.container }}
        with:
          python-version: "3.12"
      - uses: dtolnay/rust-toolchain@stable
      - name: Build the wheel, with DuckDB compiled into it
        run: scripts/wheel dist --features bundled
      - name: Try the module and the command
        run: |
          "$PYTHON" -m pip install dist/*.whl polars
          "$PYTHON" -c 'import polars, whydiff; whydiff.assert_same(*[polars.read_csv("examples/orders_old.csv")] * 2)'
          "$PYTHON" -m whydiff diff examples/orders_old.csv examples/orders_old.csv
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
