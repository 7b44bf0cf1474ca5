//! The folder that the targets work in.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

/// A temporary folder with a few files and symlinks, for globs and `find` to match. Previewing a command never changes
/// it.
pub static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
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
