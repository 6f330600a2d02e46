//! A model check of the real rules: every interleaving of a few pods, callers and troubles.
//!
//! The product's sources are compiled in, not copied. This is a package of its own so that it can be
//! optimised, and it builds only as long as the rules need nothing that touches a file or the kernel.

#![allow(
    dead_code,
    unused_imports,
    reason = "the product uses more of these modules"
)]

#[path = "../../src/cni/mod.rs"]
mod cni;
#[path = "../../src/facts/mod.rs"]
mod facts;
#[path = "../../src/pool/mod.rs"]
mod pool;
#[path = "../../src/rules/mod.rs"]
mod rules;
#[path = "../../src/store/shortcut.rs"]
mod shortcut;

use podlease_text as text;

#[cfg(test)]
#[warn(dead_code, unused_imports)]
mod check;
