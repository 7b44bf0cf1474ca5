//! Any bytes, from text to verdict.
#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

/// A small tree for globs and `find` to match. Predicting never changes it.
static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = std::env::temp_dir().join(format!("guard-fuzz-{}", std::process::id()));
    fs::create_dir_all(root.join("d/e")).unwrap();
    for file in ["a", "b.txt", ".c", "d/a", "d/e/b.txt"] {
        fs::write(root.join(file), "text\n").unwrap();
    }
    for (target, link) in [("d", "l"), ("loop", "loop"), ("gone", "dangling")] {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    root.canonicalize().unwrap()
});

libfuzzer_sys::fuzz_target!(|command: &[u8]| guard::fuzzing::text_to_verdict(command, &SCRATCH));
