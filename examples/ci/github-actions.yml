# For .github/workflows/. Set the repository variable TOOLS_RELEASE_URL to where a release's files are,
# such as https://github.com/OWNER/REPOSITORY/releases/download/v0.1.0
name: Check definitions
on: [push, pull_request]
permissions:
  contents: read
jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: Install tools
        env:
          TOOLS_RELEASE_URL: ${{ vars.TOOLS_RELEASE_URL }}
        run: |
          cd "$RUNNER_TEMP"
          name=tools-$(uname -m)-unknown-linux-musl
          curl -fsSL --remote-name-all "$TOOLS_RELEASE_URL/$name.tar.gz" "$TOOLS_RELEASE_URL/$name.tar.gz.sha256"
          sha256sum --check "$name.tar.gz.sha256"
          tar -xzf "$name.tar.gz"
          echo "$PWD/$name" >> "$GITHUB_PATH"
      - run: tools validate --strict --format github
      - if: hashFiles('tests.d/**') != ''
        run: tools test --strict --format github
