//! Rust's own start-up reads /proc/self/maps to prepare a nicer message for a stack overflow, and
//! that is a good part of what a call costs. So glibc calls us directly. Other C libraries hand the
//! arguments to `std` only through that start-up.

#![cfg_attr(target_env = "gnu", no_main)]

#[cfg(target_env = "gnu")]
#[expect(
    unsafe_code,
    reason = "the symbol is the C entry point, and nothing else defines it"
)]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    podlease::main().into()
}

#[cfg(not(target_env = "gnu"))]
fn main() -> std::process::ExitCode {
    podlease::main().into()
}
