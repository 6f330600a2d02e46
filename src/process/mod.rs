//! What a program needs of its own process.

pub mod daemon;
pub mod stdio;
