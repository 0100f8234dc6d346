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
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: '20.20'
          cache: npm
      - name: Prepare the Windows tests
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends wine wine64
          node test/windows/setup.js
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
