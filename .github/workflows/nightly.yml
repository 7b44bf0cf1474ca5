# Runs the property tests with fresh random seeds, and the fuzzers, each night.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash -el {0}

jobs:
  seeds:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that dry runs and bubblewrap need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make every check, with seeds that no earlier night has used
        run: |
          seeds=$((GITHUB_RUN_NUMBER * 100))..$((GITHUB_RUN_NUMBER * 100 + 100))
          echo "To repeat this run, set GUARD_SEEDS=$seeds"
          sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" "GUARD_SEEDS=$seeds" .ci/run

  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked cargo-fuzz
      - name: Fuzz each target for five minutes
        run: |
          cp Cargo.lock fuzz/Cargo.lock
          for target in $(cargo fuzz list); do
            mkdir -p "fuzz/corpus/$target"
            case $target in
              verdict | powershell | cmd) cp fuzz/seeds/* "fuzz/corpus/$target" ;;
              git_index) cp .git/index "fuzz/corpus/$target" ;;
            esac
            cargo fuzz run --sanitizer none "$target" -- -max_total_time=300 -timeout=5
          done
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failing-inputs
          path: fuzz/artifacts
