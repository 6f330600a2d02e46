#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| podlease::fuzz::look(bytes));
podlease_fuzz::mutate_json!();
