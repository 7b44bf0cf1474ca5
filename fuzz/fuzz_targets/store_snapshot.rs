//! Damages a workspace's snapshot, and reads the store back.
#![no_main]

mod scratch;

use guard::fuzzing::{StoreFile, read_damaged_store};

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    read_damaged_store(StoreFile::Snapshot, edits, &scratch::SCRATCH);
});
