# Checked with actionlint, but not yet run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    # Debian, since Ubuntu's Chromium is a snap. Some tests make cgroups and network namespaces.
    container:
      image: node:20.20-bookworm
      options: --init --privileged
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run

  desktop:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: windows-2022
            tests: test/windows
          - os: macos-14
            tests: test/host/guardian
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep line endings as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: '20.20'
          cache: npm
      - run: node scripts/setup.js
      - run: npm run typecheck
      - run: npm run lint
      - run: npm run check:format
      - run: npm run check:imports
      - run: npx vitest run test/domain test/os/lock.test.ts ${{ matrix.tests }}
