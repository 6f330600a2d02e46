//! All that is decided about claims, which keep an address to one pod across the cluster.
//! docs/claims.md states the same in words.
//!
//! The API server's refusal of a second object of one name is the only lock. A claim is returned only
//! on positive evidence, which is a tombstone or an earlier boot of the same machine.
//!
//! | File | Answers |
//! |---|---|
//! | `add` | In which order does an ADD lease and claim, and what does it undo? |
//! | `message` | What does the plugin ask of the agent? |
//! | `claimant` | What does a claim say of its lease, and a lease of its claim? |
//! | `standing` | Is this claim the node's own, has it ended, and may an ADD take it over? |
//! | `choice` | Which address is tried next, and when is a list worth its cost? |
//! | `review` | Which leases lack a claim, and which claims a lease? |
//! | `dead_nodes` | Which claims go without their node's word? |

mod add;
mod choice;
mod claimant;
mod dead_nodes;
mod message;
mod review;
mod standing;
#[cfg(test)]
mod tests;

pub use add::{AddStep, ClaimedAdd, Outcome, Sharing};
pub use choice::{Attempts, Knowledge, Taken};
pub use claimant::{Claimant, Evidence, range_of};
pub use dead_nodes::{Absence, MAX_FREE, NodeState, absence, excess_of_free};
pub use message::{ClaimAnswer, ClaimRequest, Fullness, MAX_MESSAGE, Message};
pub use review::Review;
pub use standing::{Contest, Machine, Standing, returned};
