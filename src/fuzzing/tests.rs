//! Drives the fuzz entry points with random input. `GUARD_SEEDS=100..2000` runs other seeds.

use std::ops::Range;
use std::process::Command;

use fastrand::Rng;

use super::store::apply_edit;
use super::{StoreFile, read_damaged_store, read_git_index};

const STORE_FILES: [StoreFile; 6] = {
    use StoreFile::*;
    [Pack, ContentIndex, Snapshot, Journal, Head, OperationIndex]
};

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("GUARD_SEEDS") else { return 0..40 };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_sample_store_is_sound_until_it_is_damaged() {
    let scratch = tempfile::tempdir().unwrap();
    for file in STORE_FILES {
        assert!(read_damaged_store(file, &[1], scratch.path()), "{file:?} with its checksums set again");
        let overwrite_the_start = [0, 4, b'!', 2, 0];
        assert!(!read_damaged_store(file, &overwrite_the_start, scratch.path()), "{file:?} with damage");
    }
}

#[test]
fn no_damage_to_the_store_causes_a_panic_or_wrong_content() {
    let scratch = tempfile::tempdir().unwrap();
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        for file in STORE_FILES {
            let mut input = vec![0; 1 + 4 * random.usize(1..4)];
            random.fill(&mut input);
            println!("seed {seed}: {file:?}, {input:?}");
            read_damaged_store(file, &input, scratch.path());
        }
    }
}

#[test]
fn no_damage_to_a_git_index_causes_a_panic() {
    let scratch = tempfile::tempdir().unwrap();
    let git_folder = scratch.path().join(".git");
    for script in [
        "git init -q; mkdir d; touch a d/b d/c; git add .; git write-tree > /dev/null",
        "git update-index --index-version 4",
        "git update-index --split-index; echo x > a; git add a; git rm -qf d/b",
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&scratch).env("HOME", scratch.path());
        assert!(bash.status().unwrap().success(), "{script}");
        let sound = std::fs::read(git_folder.join("index")).unwrap();
        for seed in seeds() {
            let mut random = Rng::with_seed(seed);
            println!("seed {seed}: {script}");
            for _ in 0..50 {
                let mut bytes = sound.clone();
                (0..random.u8(1..4)).for_each(|_| apply_edit(&mut bytes, random.u32(..).to_le_bytes()));
                read_git_index(&bytes, &git_folder);
            }
        }
    }
}

#[test]
fn a_record_that_claims_a_huge_size_counts_as_damaged() {
    let scratch = tempfile::tempdir().unwrap();
    // This edit sets byte 28, the header of the first zstd frame, to 0xe0. That value says that the next eight bytes
    // are the size of the content.
    let widen_the_size = [1, 5, 0xe0, 28, 0];
    assert!(!read_damaged_store(StoreFile::Pack, &widen_the_size, scratch.path()));
}
