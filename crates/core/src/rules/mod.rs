//! Everything that is decided about leases and holds. docs/rules.md states the same in words.
//!
//! The rules are functions of plain data, and touch no file, clock or system call. A caller reads
//! the ledger and asks for a [`plan`]. If the answer is a [`Need`], it fetches that and asks again.
//! Then it has the store apply the plan.
//!
//! | File | Answers |
//! |---|---|
//! | `reconcile` | What do the lease files and the notes say together? |
//! | `looking` | What must be looked at, and what may a rootless caller overlook? |
//! | `presence` | Is this sandbox present or absent, or can this caller not tell? |
//! | `in_use` | Where is this address up, and does that count? |
//! | `verdict` | Is this entry live, stale or unknown? |
//! | `free` | May it be freed on this occasion? |
//! | `keep` | Which attachments does an operator's list name? |
//! | `runtimes` | Which runtime may be the kubelet's? |
//! | `sandboxes` | For which leases does the runtime's list speak, and can it be believed? |
//! | `grace` | Has the runtime had time to list it? |
//! | `leftovers` | Do a dead pod's host ports or cached result stand in the way of that? |
//! | `holds` | Which holds begin, go on and end? |
//! | `search` | Which address does an ADD get from each range set? |
//! | `sticky` | Which address did this pod last have? |
//! | `shares` | Was this lease made under another `perNode`? |
//! | `repeat` | May a repeated ADD have its addresses again? |
//! | `add` | What does an ADD write? |
//! | `restore` | Can a lease that only a claim remembers be written again? |
//! | `forecast` | Would the next ADD be refused? |
//! | `check` | Do an attachment's leases agree with what the runtime remembers? |
//! | `draft` | Which writes does each of those decisions take, in which order? |

mod add;
mod check;
mod draft;
mod forecast;
mod free;
mod grace;
mod holds;
mod in_use;
mod keep;
mod leaks;
mod leftovers;
mod looking;
mod occasion;
mod plan;
mod presence;
mod reconcile;
mod repeat;
mod restore;
mod runtimes;
mod sandboxes;
mod search;
mod shares;
mod sticky;
#[cfg(test)]
mod tests;
mod usage;
mod verdict;
mod wording;

pub use check::{Mismatch, check};
use draft::Draft;
pub use forecast::{full_for_host_local, next_refusal};
pub use free::{attachment_of, leases_of};
pub use grace::{Ages, Clock, OMITTED_FOR};
pub use in_use::Uses;
pub use keep::{ListDoubt, ListedIds};
pub use leaks::Leaks;
pub use looking::{excuse_for_rootless, needs_cache};
pub use occasion::{Keep, List, Occasion, Reclaim, Request, Terms};
pub use plan::{Answer, Change, Hindrance, Judged, Need, Objection, Plan, Refusal, Write};
pub use reconcile::{entries_in, reconcile};
pub use restore::is_lost_lease_dead;
pub use runtimes::OwnPod;
pub use sandboxes::{Listing, Sandboxes, Sighting, Witnesses};
pub(crate) use search::candidates;
pub(crate) use sticky::remembered_for;
pub use usage::{Usage, attachments_staying};
pub use verdict::{State, Verdict};

use crate::facts::{Ledger, Observation};

pub fn plan(
    ledger: &Ledger,
    observation: &Observation,
    terms: Terms<'_>,
    occasion: Occasion<'_>,
) -> Plan {
    let mut draft = Draft::of(ledger, observation, terms, occasion);
    holds::settle(&mut draft);
    let answer = match occasion {
        Occasion::Add(request) => add::lease(&mut draft, request),
        Occasion::Status => add::rehearse(&draft),
        Occasion::Del(owner) => free::del(&mut draft, owner),
        Occasion::Gc(_) | Occasion::GcCommand(_) | Occasion::Agent(_) => {
            free::collect_garbage(&mut draft)
        }
        Occasion::Release { address, force } => free::release(&mut draft, address, force),
        Occasion::Return(_) => free::all_allowed(&mut draft),
        Occasion::Restore(lost) => restore::all(&mut draft, lost),
        Occasion::Look => Answer::Done,
    };
    let answer = leftovers::put_first(&mut draft, answer);
    draft.into_plan(answer)
}
