#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kubectl_podlease::fuzz::kubectl(bytes));
podlease_fuzz::mutate_json!();
