//! Parses any bytes as a bash command, previews it, and applies the policy.
#![no_main]

mod scratch;

libfuzzer_sys::fuzz_target!(|text: &[u8]| guard::fuzzing::text_to_verdict("bash", text, &scratch::SCRATCH));
