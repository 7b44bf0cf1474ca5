//! Damages an operation's journal or head, or the list of all operations, and reads the store back.
#![no_main]

mod scratch;

use guard::fuzzing::{StoreFile, read_damaged_store};

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    for file in [StoreFile::Journal, StoreFile::Head, StoreFile::OperationIndex] {
        read_damaged_store(file, edits, &scratch::SCRATCH);
    }
});
