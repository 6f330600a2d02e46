//! The floor: a static Rust program that reads its config and exits. With `--cfg bare` it also skips
//! Rust's start-up, as podlease does. scripts/bench.sh builds both with the release binary's flags,
//! and the bare one with its C library too.

#![cfg_attr(bare, no_main)]

use std::io::{self, Read};

fn read_config() -> io::Result<()> {
    io::stdin().read_to_end(&mut Vec::new()).map(drop)
}

#[cfg(not(bare))]
fn main() -> io::Result<()> {
    read_config()
}

#[cfg(bare)]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    read_config().is_err().into()
}
