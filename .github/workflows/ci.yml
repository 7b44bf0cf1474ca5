# Runs the checks on Linux, macOS and Windows, and builds the release files for a tag.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash -el {0}

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that dry runs and bubblewrap need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make every check, as root
        run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: cargo clippy --locked --all-targets -- -D warnings
      - name: Delete and undo in a git repository, by hooks
        run: |
          cargo build --locked
          PATH=$PWD/target/debug:$PATH scripts/smoke
      - run: target/debug/guard doctor
      # The test programs that are left out need Linux's syscall capture or GNU tools.
      - run: cargo test --locked --no-fail-fast --lib --test layout --test pipeline --test reorganize --test usage

  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: cargo clippy --locked --lib --bins --test windows -- -D warnings
      - run: cargo test --locked --test windows
      # `doctor` and `init` each record and undo a trial prompt, through the PowerShell form of the hook and with git.
      - run: target/debug/guard doctor
      - run: target/debug/guard init claude --yes

  release:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: packaging/environment.yml
      - run: |
          sudo apt-get update
          sudo apt-get install -y gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-mingw-w64-x86-64-win32
      - run: scripts/release
      - run: scripts/check-packages target/x86_64-unknown-linux-gnu/release/guard
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  release-extension:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci && npm run package -- --out guard-review.vsix
        working-directory: editors/vscode
      - uses: actions/upload-artifact@v4
        with:
          name: extension
          path: editors/vscode/guard-review.vsix
          if-no-files-found: error

  # The macOS binaries are linked on Linux, so this is where they first run.
  release-on-macos:
    needs: release
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: macos-15, cpu: arm64 }
          - { runner: macos-15-intel, cpu: x64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - name: Install with npm, delete and undo
        run: |
          npm install --global --offline ./guard-undo-[0-9]*.tgz ./guard-undo-darwin-${{ matrix.cpu }}-*.tgz
          scripts/smoke

  release-on-windows:
    needs: release
    runs-on: windows-2025
    timeout-minutes: 10
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - name: Install with npm, and try it out
        run: |
          npm install --global --offline ./guard-undo-win32-x64-*.tgz
          guard doctor
      - name: Install with pip, delete and undo
        run: |
          python -m pip install --no-index --find-links . guard-undo
          mkdir work && cd work && echo precious > file
          python -c "import guard_undo; assert guard_undo.Guard().exec('Remove-Item file', yes=True).succeeded"
          [ ! -e file ]
          python -c "import guard_undo; assert guard_undo.Guard().undo().succeeded"
          grep -x precious file
