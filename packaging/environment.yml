# The tools that scripts/release needs, except for gcc, jq and npm.
name: guard-release
channels: [conda-forge]
dependencies:
  - rust=1.94.0
  - rust-std-aarch64-unknown-linux-gnu=1.94.0
  - rust-std-aarch64-apple-darwin=1.94.0
  - rust-std-x86_64-apple-darwin=1.94.0
  - python=3.12
  - pip
  - pip: [cargo-zigbuild==0.24.1, ziglang==0.17.1, hatchling, wheel]
