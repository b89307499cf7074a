# A tag such as v0.2.0 makes a release. Started by hand, this only builds and tests the archives.
name: Release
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
      # Each is built where it can run: it writes its own man pages, and must pass the tests.
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, os: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, os: macos-15-intel}
          - {target: aarch64-apple-darwin, os: macos-15}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      BINARY: ${{ github.workspace }}/target/${{ matrix.target }}/release/tools
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - name: Build with Zig, which compiles the C parts against musl
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          PATH=$RUNNER_TEMP/zig/bin:$PATH
          pip install cargo-zigbuild==0.24.1 ziglang==0.17.1
          # Without -pie, Zig links a static binary to a fixed address.
          cargo-zigbuild rustc --release --locked --target "$TARGET" --bin tools -- -C link-arg=-pie
      - if: runner.os == 'macOS'
        run: cargo build --release --locked --target "$TARGET"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$("$BINARY" --version)" = "tools ${GITHUB_REF_NAME#v}"
      - run: TOOLS_TEST_BINARY="$BINARY" cargo test --locked --test cli
      - run: .ci/package "$TARGET" "$BINARY" dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/
  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum --check ./*.sha256
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz ./*.sha256
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
