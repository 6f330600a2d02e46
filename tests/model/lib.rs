//! A model check of the real rules: every interleaving of a few pods, callers and troubles.
//!
//! It is a package of its own so that it can be optimised.

#![cfg(test)]

mod check;
mod claims;

use podlease_core::{cni, facts, pool, rules, shortcut};
