# Builds and tests the archive for one target. For a tag, it then adds the archive to that tag's release.
name: Archive
on:
  workflow_call:
    inputs:
      target: {type: string, required: true}
      os: {type: string, required: true}
permissions:
  contents: read
jobs:
  build:
    runs-on: ${{ inputs.os }}
    timeout-minutes: 90
    env:
      TARGET: ${{ inputs.target }}
      BINARY: ${{ github.workspace }}/target/${{ inputs.target }}/dist/tools
    steps:
      - uses: actions/checkout@v7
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
          cargo-zigbuild rustc --profile dist --locked --target "$TARGET" --bin tools -- -C link-arg=-pie
      - if: runner.os == 'macOS'
        run: cargo build --profile dist --locked --target "$TARGET"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$("$BINARY" --version)" = "tools ${GITHUB_REF_NAME#v}"
      - run: TOOLS_TEST_BINARY="$BINARY" cargo test --locked --test cli
      - run: .ci/package "$TARGET" "$BINARY" dist
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.target }}
          path: dist/
  # This is a job of its own so that no library's build script runs beside a token that can write.
  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: ${{ inputs.target }}
      - run: sha256sum --check ./*.sha256
      - name: Make the release, unless another target has made it
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes || gh release view "$GITHUB_REF_NAME"
      - run: gh release upload "$GITHUB_REF_NAME" --clobber ./*.tar.gz ./*.sha256
