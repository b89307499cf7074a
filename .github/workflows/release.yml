# A tag such as v0.2.0 makes a release. Started by hand, this only builds and tests the archives.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  # A job that needs a matrix waits for all of it. So each target calls a workflow of its own, and none waits for another.
  archive:
    strategy:
      fail-fast: false
      # Each is built where it can run: it writes its own man pages, and must pass the tests.
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, os: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, os: macos-15-intel}
          - {target: aarch64-apple-darwin, os: macos-15}
    permissions:
      contents: write
    uses: ./.github/workflows/archive.yml
    with:
      target: ${{ matrix.target }}
      os: ${{ matrix.os }}
