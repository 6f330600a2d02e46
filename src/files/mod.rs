//! Writing files that other programs read at any moment.

pub mod atomic;
pub mod managed;
