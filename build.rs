//! Links the `guard` binary for a quick start on Linux, since every command waits for it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=startup.ld");
    let is_glibc = setting("CARGO_CFG_TARGET_OS") == "linux" && setting("CARGO_CFG_TARGET_ENV") == "gnu";
    if !is_glibc
        || setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        || setting("PROFILE") != "release"
    {
        return;
    }
    let order = format!("-T{}/startup.ld", setting("CARGO_MANIFEST_DIR"));
    let wanted = [
        // Relocating costs as much as the rest of the start-up, and guard has no privileges to protect.
        "-no-pie",
        // With its own unwinder it has one library less to load.
        "-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive",
        // The code that every command runs lies together, so that fewer pages are mapped.
        &order,
    ];
    let mut taken = Vec::new();
    for argument in wanted {
        if links_with(&[&taken[..], &[argument]].concat()) {
            println!("cargo::rustc-link-arg-bins={argument}");
            taken.push(argument);
        }
    }
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Linkers differ in what they take, and guard works without any of it.
fn links_with(arguments: &[&str]) -> bool {
    let source = Path::new(&setting("OUT_DIR")).join("probe.rs");
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(&source).arg("-o").arg(source.with_extension("")).args(["--target", &setting("TARGET")]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    std::fs::write(&source, "fn main() {}").is_ok() && rustc.output().is_ok_and(|done| done.status.success())
}
