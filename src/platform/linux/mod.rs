//! What Linux does in its own way, and the kernel features that only the Linux-only modules use.

pub mod bpf;
pub mod calls;
pub mod confinement;
pub mod files;
pub mod filter;
pub mod isolate;
pub mod process;
pub mod seccomp;
pub mod subprocess;
