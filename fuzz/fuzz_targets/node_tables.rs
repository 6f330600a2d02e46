#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| podlease_node::fuzz::node_tables(bytes));
