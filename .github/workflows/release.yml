name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    # tree-sitter needs cgo, so each platform is built on a machine of its kind.
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      MACOSX_DEPLOYMENT_TARGET: "12.0"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Test installing and updating
        run: go test -run '^TestRelease' ./cmd/homecode
      - name: Pack
        run: make dist CGO=1 VERSION="$GITHUB_REF_NAME" UPDATE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/latest/download"
      - name: Install what was packed
        run: |
          PREFIX="$RUNNER_TEMP" sh dist/install.sh dist
          "$RUNNER_TEMP/bin/homecode" models list
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: built
      - name: Gather the platforms under one list of checksums
        run: |
          mkdir release
          cp built/*/homecode_* built/ubuntu-24.04/install.sh release
          sort -u -k2 built/*/checksums.txt >release/checksums.txt
          cd release && sha256sum --check checksums.txt
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }}
