//! Links the `guard` binary for a quick start on Linux, since every command waits for it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name: &str| env::var(name).unwrap_or_default();
    let is_glibc = setting("CARGO_CFG_TARGET_OS") == "linux" && setting("CARGO_CFG_TARGET_ENV") == "gnu";
    if !is_glibc || setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return;
    }
    // Relocating costs as much as the rest of the start-up, and guard has no privileges to protect.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // With its own unwinder it has one library less to load.
    if setting("HOST") == setting("TARGET") && static_unwinder().is_some() {
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive");
    }
}

fn static_unwinder() -> Option<PathBuf> {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let answer = Command::new(linker).arg("-print-file-name=libgcc_eh.a").output().ok()?;
    Some(PathBuf::from(String::from_utf8(answer.stdout).ok()?.trim_end())).filter(|path| path.is_absolute())
}
