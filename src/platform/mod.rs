//! The only `unsafe` in guard, behind safe functions.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
pub mod bpf;
#[cfg(target_os = "linux")]
pub mod calls;
pub mod confine;
pub mod exit;
pub mod files;
pub mod outer;
pub mod process;
#[cfg(target_os = "linux")]
pub mod seccomp;
pub mod session;
pub mod signals;

/// The result of a C call that returns -1 and sets errno.
fn check<T: PartialOrd + Default>(result: T) -> std::io::Result<T> {
    if result < T::default() { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
