//! The source keeps the layout that docs/architecture.md describes.

use std::fs;
use std::path::{Path, PathBuf};

/// Each row may import from the rows below it, and from itself.
const LAYERS: [&[&str]; 19] = [
    &["cli", "fuzzing"],
    &["ui"],
    &["api"],
    &["agents"],
    &["pipeline"],
    &["reorganize"],
    &["sandbox"],
    &["dry_run"],
    &["capture"],
    &["policy"],
    &["preview"],
    &["shell"],
    &["undo"],
    &["history"],
    &["store"],
    &["programs"],
    &["config", "disk", "text"],
    &["platform"],
    &["error"],
];

/// The source files that are built only for Linux, and so may call it directly.
const LINUX_ONLY: [&str; 11] = [
    "capture/channel.rs",
    "capture/front.rs",
    "capture/processes.rs",
    "capture/start.rs",
    "capture/supervisor.rs",
    "capture/syscall",
    "capture/witness.rs",
    "disk/mounts.rs",
    "dry_run/linux",
    "sandbox/bwrap.rs",
    "sandbox/landlock.rs",
];

/// Each source file, with the top-level module that it belongs to.
fn sources() -> Vec<(String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let inside = path.strip_prefix(&root).unwrap().to_owned();
        if path.extension().is_some_and(|it| it == "rs") && inside != *"lib.rs" && inside != *"main.rs" {
            let module = inside.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs").to_owned();
            sources.push((module, inside, fs::read_to_string(&path).unwrap()));
        }
    }
    assert!(sources.len() > 100);
    sources
}

fn layer_of(module: &str, file: &Path) -> usize {
    let layer = LAYERS.iter().position(|row| row.contains(&module));
    layer.unwrap_or_else(|| panic!("{}: `{module}` has no place in the layout", file.display()))
}

#[test]
fn imports_point_down() {
    for (module, file, text) in sources() {
        // A link in a comment is no import.
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for rest in code.flat_map(|line| line.split("crate::").skip(1)) {
            let imported = rest.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap();
            let points_down = layer_of(imported, &file) >= layer_of(&module, &file);
            assert!(points_down, "{} imports from `{imported}`, which lies above it", file.display());
        }
    }
}

#[test]
fn only_platform_is_unsafe_and_only_shell_uses_the_parser() {
    for (module, file, text) in sources() {
        assert!(module == "platform" || !text.contains("unsafe_code"), "{}", file.display());
        assert!(module == "shell" || !text.contains("rable::"), "{}", file.display());
    }
}

#[test]
fn only_platform_and_linux_only_modules_call_the_system() {
    let calls = [
        "os::unix",
        "os::fd",
        "os::linux",
        "os::macos",
        "os::windows",
        "rustix::",
        "libc::",
        "platform::linux",
    ];
    for (_, file, text) in sources() {
        let mut exempt = ["platform"].iter().chain(&LINUX_ONLY);
        if !exempt.any(|place| file.starts_with(place)) {
            let found = calls.iter().find(|call| text.contains(*call));
            assert_eq!(found, None, "{} must go through `platform`", file.display());
        }
    }
}

#[test]
fn linux_only_modules_are_built_only_for_linux() {
    for place in LINUX_ONLY {
        let (parent, name) = place.trim_end_matches(".rs").split_once('/').unwrap();
        let declarations = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(parent).join("mod.rs");
        let text = fs::read_to_string(declarations).unwrap().replace("pub mod", "mod");
        assert!(text.contains(&format!("#[cfg(target_os = \"linux\")]\nmod {name};")), "{place}");
    }
}
