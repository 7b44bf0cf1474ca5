//! The Linux versions of the calls that differ from macOS, and kernel features such as seccomp and Landlock.

pub mod bpf;
pub mod calls;
pub mod confinement;
pub mod files;
pub mod filter;
pub mod isolate;
pub mod process;
pub mod seccomp;
pub mod subprocess;
