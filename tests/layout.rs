//! Checks that the source keeps the layout that docs/architecture.md describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The top-level modules, from the highest layer to the lowest. A module may import from its own row and from the rows
/// below.
const LAYERS: [&[&str]; 20] = [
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
    &["database"],
    &["store"],
    &["programs"],
    &["config", "disk", "text"],
    &["platform"],
    &["error"],
];

/// The files and folders that are built only for Linux, and so may make system calls without going through `platform`.
const LINUX_ONLY: [&str; 14] = [
    "capture/channel.rs",
    "capture/database_queue.rs",
    "capture/front.rs",
    "capture/processes.rs",
    "capture/recording.rs",
    "capture/request.rs",
    "capture/start.rs",
    "capture/supervisor.rs",
    "capture/syscall",
    "capture/signal_probe.rs",
    "disk/mounts.rs",
    "dry_run/linux",
    "sandbox/bwrap.rs",
    "sandbox/landlock.rs",
];

/// The modules that may import each other in a circle.
const MAY_HAVE_CIRCLES: [&str; 4] = [
    // A grammar is recursive: a statement holds expressions, and an expression can hold statements.
    "shell/powershell/commands",
    "shell/powershell/expressions",
    "shell/powershell/statements",
    "shell/powershell/strings",
];

/// Returns each source file as its top-level module, its path below `src`, and its text.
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
        // A path in a comment, such as a doc link, is not an import.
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
        // These methods of the standard library and of tempfile behave differently on Windows.
        ".try_lock()",
        ".lock_shared()",
        ".try_lock_shared()",
        ".unlock()",
        ".persist(",
        "windows_sys::",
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

/// Returns the module path of a source file, such as `["policy", "rules"]` for `policy/rules/mod.rs`.
fn module_path(file: &Path) -> Vec<String> {
    let names = file.with_extension("");
    names.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "mod").collect()
}

/// Returns the paths in `code` that start with `crate` or `super`. A group in braces gives one path for each member.
fn named_paths(code: &str) -> Vec<Vec<&str>> {
    let token = regex_lite::Regex::new(r"::\{|::|\w+|\S").unwrap();
    let (mut paths, mut path, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    let mut expects_name = false;
    for token in token.find_iter(code).map(|found| found.as_str()) {
        match token {
            "crate" | "super" if path.is_empty() => path.push(token),
            _ if path.is_empty() || token == "::" => {}
            "::{" => groups.push(path.clone()),
            _ if expects_name && token != "}" => path.push(token),
            _ => {
                paths.push(path);
                if token == "}" {
                    groups.pop();
                }
                path = groups.last().cloned().unwrap_or_default();
            }
        }
        expects_name = token.starts_with("::") || (token == "," && !groups.is_empty());
    }
    paths
}

/// Returns the modules that import themselves by way of their siblings. A folder counts as one module among its
/// siblings. A parent and its children may use each other, as when `mod.rs` defines the type that they share.
fn modules_in_circles(files: &[(PathBuf, String)]) -> BTreeSet<String> {
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (file, text) in files.iter().filter(|(file, _)| !file.ends_with("tests.rs")) {
        let own = module_path(file);
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
        for path in named_paths(&code) {
            let mut target = own.clone();
            for name in path {
                match name {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    name => target.push(name.into()),
                }
            }
            if let Some(depth) = own.iter().zip(&target).position(|(one, other)| one != other) {
                imports.entry(own[..=depth].join("/")).or_default().insert(target[..=depth].join("/"));
            }
        }
    }
    let reaches_itself = |start: &&String| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = pending.pop() {
            pending.extend(imports.get(module).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        seen.contains(start)
    };
    imports.keys().filter(reaches_itself).cloned().collect()
}

#[test]
fn the_files_of_a_folder_import_each_other_in_no_circle() {
    let files = Vec::from_iter(sources().into_iter().map(|(_, file, text)| (file, text)));
    let mut circles = modules_in_circles(&files);
    // `imports_point_down` checks the top-level modules, and allows circles within one row of `LAYERS`.
    circles.retain(|module| module.contains('/') && !MAY_HAVE_CIRCLES.contains(&module.as_str()));
    assert!(circles.is_empty(), "move what these modules share into a file of its own: {circles:?}");
}

#[test]
fn a_circle_is_found_in_each_form_of_import() {
    let files = [
        ("top/a.rs", "use super::{Shared, b::{self, B as Other}, };"),
        ("top/b/inner.rs", "fn f() { crate::top::c::g(); }"),
        ("top/c.rs", "use super::{d, a};"),
        ("top/d.rs", "// use super::a;\npub(super) fn a() {}"),
    ];
    let circles = modules_in_circles(&files.map(|(file, text)| (file.into(), text.into())));
    assert_eq!(Vec::from_iter(circles), ["top/a", "top/b", "top/c"]);
}
