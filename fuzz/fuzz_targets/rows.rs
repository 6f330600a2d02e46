#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| podlease::fuzz::rows(bytes));
podlease_fuzz::mutate_json!();
