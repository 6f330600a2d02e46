#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| podlease_agent::fuzz(bytes));
podlease_fuzz::mutate_json!();
