//! All that podlease decides about leases, and the plain data from which it decides. Nothing here
//! touches a file, a clock or the kernel, so all of it can be checked exhaustively.

pub mod call;
pub mod claims;
pub mod cni;
pub mod facts;
pub mod history;
pub mod look;
pub mod pool;
pub mod rules;
pub mod shortcut;

use podlease_text as text;
