//! The source keeps the layout that docs/architecture.md describes.

use std::fs;
use std::path::{Path, PathBuf};

/// Each row may import from the rows below it, and from itself.
const LAYERS: [&[&str]; 18] = [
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
    &["store"],
    &["programs"],
    &["config", "disk", "text"],
    &["platform"],
    &["error"],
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
