//! Rust's own start-up prepares a nicer message for a stack overflow, and that is a good part of
//! what a call costs. So the C library calls us directly.

#![no_main]

#[cfg(target_env = "musl")]
mod allocator;

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

#[expect(
    unsafe_code,
    reason = "the symbol is the C entry point, and nothing else defines it"
)]
#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: c_int, arguments: *const *const c_char) -> c_int {
    let argument = |index| {
        // SAFETY: the C library passes `count` strings, each of which ends in a NUL.
        let argument = unsafe { CStr::from_ptr(*arguments.add(index)) };
        OsStr::from_bytes(argument.to_bytes()).to_owned()
    };
    let count = usize::try_from(count).unwrap_or_default();
    podlease::main(&Vec::from_iter((0..count).map(argument))).into()
}
