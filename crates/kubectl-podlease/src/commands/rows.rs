//! Gathers the rows that the nodes print into one list.

use std::io::Write;

use anyhow::Result;
use podlease_report::{Claim, Finding, Holder, Lease, Owner, Pool, RefusalRow, State};
use podlease_text::{Format, Output};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Outcome;
use crate::cluster::{Fleet, Request, Round};

pub trait Row: DeserializeOwned + Send {
    /// Says which node the row is from.
    fn place(&mut self, node: &str);
}

macro_rules! rows {
    ($($row:ty),*) => {$(
        impl Row for $row {
            fn place(&mut self, node: &str) {
                self.node = Some(node.to_owned());
            }
        }
    )*};
}

rows!(Holder, Lease, Pool, RefusalRow);

impl Row for Finding {
    fn place(&mut self, node: &str) {
        self.set_node(node);
    }
}

/// Only its node can tell whether the holder is alive.
pub fn of_claim(claim: &Claim) -> Lease {
    let holder = claim.holder.as_ref();
    let nobody = Owner {
        pod: None,
        container_id: None,
        interface: None,
    };
    let (state, reason) = match (holder, &claim.sticky_for) {
        (Some(_), _) => (
            State::Unknown,
            format!("AddressClaim {} holds it", claim.name()),
        ),
        (None, Some(pod)) => (State::Stale, format!("it is free, and kept for {pod}")),
        (None, None) => (State::Stale, "it is free".to_owned()),
    };
    Lease {
        node: holder.map(|holder| holder.node.clone()),
        network: holder.map_or(claim.network_name.to_string(), |holder| {
            holder.network.clone()
        }),
        address: claim.address,
        state,
        reason,
        held: false,
        owner: holder.map_or(nobody, |holder| holder.owner()),
        since: claim.since,
        freed_because: None,
        stays_held: None,
    }
}

/// By node, and within a node in its own order.
pub fn gather<T: Row>(fleet: &Fleet<'_>, request: &Request) -> Result<(Vec<T>, Round)> {
    gather_each(fleet, |_| request.clone())
}

pub fn gather_each<T: Row>(
    fleet: &Fleet<'_>,
    request: impl Fn(&str) -> Request + Sync,
) -> Result<(Vec<T>, Round)> {
    let mut answers = Vec::new();
    let round = fleet.ask_each(request, |node, mut rows: Vec<T>| {
        rows.iter_mut().for_each(|it| it.place(node));
        rows.shrink_to_fit();
        answers.push((node.to_owned(), rows));
    })?;
    answers.sort_by(|a, b| a.0.cmp(&b.0));
    Ok((
        answers.into_iter().flat_map(|(_, rows)| rows).collect(),
        round,
    ))
}

/// Prints `value`, or else what `text` makes, and then what the nodes have to add.
///
/// If no node answered there is no text, which could only say that nothing was found.
pub fn finish(
    value: &impl Serialize,
    text: impl FnOnce() -> String,
    format: Format,
    round: Round,
    out: &mut Output,
) -> Result<Outcome> {
    if format.is_json() {
        out.json(value)?;
    } else if !round.answered.is_empty() || round.has_claims {
        write!(out, "{}", text())?;
    }
    out.flush()?;
    Ok(round.conclude())
}

/// For `gc` and `release`.
pub fn finish_freeing(
    (freed, mut round): (Vec<Lease>, Round),
    is_dry_run: bool,
    format: Format,
    out: &mut Output,
) -> Result<Outcome> {
    for cause in round.silent.values_mut().filter(|_| !is_dry_run) {
        *cause += "; `kubectl podlease history` shows whether anything was freed";
    }
    let screen = format.screen();
    let text = || Lease::table(&freed, screen) + &screen.prose(Lease::freed(&freed, is_dry_run));
    finish(&freed, text, format, round, out)
}
