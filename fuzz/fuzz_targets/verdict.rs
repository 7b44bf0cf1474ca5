//! Any bytes as bash, from text to verdict.
#![no_main]

mod scratch;

libfuzzer_sys::fuzz_target!(|text: &[u8]| guard::fuzzing::text_to_verdict("bash", text, &scratch::SCRATCH));
