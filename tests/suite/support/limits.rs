//! For trying a limit from both sides.

pub const MIB: usize = 1 << 20;

/// A wrapper that allows 256 MiB of data and 20 s of processor time. Needs `Tool("prlimit")`.
pub const CAPPED: [&str; 3] = ["prlimit", "--data=268435456", "--cpu=20"];

/// `text`, with blank lines after it up to `length` bytes.
pub fn padded(text: &str, length: usize) -> String {
    text.to_owned() + &"\n".repeat(length - text.len())
}
