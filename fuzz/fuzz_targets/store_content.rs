//! Damages a pack, or the index of the packs, and reads the store back.
#![no_main]

mod scratch;

use guard::fuzzing::{StoreFile, read_damaged_store};

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    for file in [StoreFile::Pack, StoreFile::ContentIndex] {
        read_damaged_store(file, edits, &scratch::SCRATCH);
    }
});
