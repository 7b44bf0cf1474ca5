//! Reads any bytes as a git index.
#![no_main]

mod scratch;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| guard::fuzzing::read_git_index(bytes, &scratch::SCRATCH));
