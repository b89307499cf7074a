# For .github/workflows/. Set the repository variables TOOLS_GIT_URL and TOOLS_REV to the source and commit of `tools`.
name: Validate definitions
on: [push, pull_request]
permissions:
  contents: read
jobs:
  validate:
    runs-on: ubuntu-latest
    env:
      TOOLS_GIT_URL: ${{ vars.TOOLS_GIT_URL }}
      TOOLS_REV: ${{ vars.TOOLS_REV }}
    steps:
      - uses: actions/checkout@v4
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/tools
          key: tools-${{ runner.os }}-${{ vars.TOOLS_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$TOOLS_GIT_URL" --rev "$TOOLS_REV" toolgraph
      - run: tools validate --strict --format github
