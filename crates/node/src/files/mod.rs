//! Writing files that other programs read at any moment, and telling podlease's own from theirs.

pub mod atomic;
pub mod executable;
pub mod managed;
pub mod node_root;
pub mod occupant;
