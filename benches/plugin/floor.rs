//! The least that a plugin can cost: a static Rust program that reads its config and exits.
//! scripts/bench.sh builds it with the flags of the release binary.

use std::io::{self, Read};

fn main() -> io::Result<()> {
    io::stdin().read_to_end(&mut Vec::new()).map(drop)
}
