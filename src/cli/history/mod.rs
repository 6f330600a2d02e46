//! `podlease history`.

mod nobody;

use std::io::Write;

use anyhow::Result;

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output, rows};
use crate::facts::Action;
use crate::inventory::{End, Period, Snapshot, periods};
use crate::report::{HistoryFilter, Holder, RefusalRow, Subject, When};
use crate::text::{self, Format, time};

/// Show who held an address and when, why it was freed, and who was refused one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease history 10.244.1.7 --at 14:02    whose traffic that was
  podlease history shop/web-0               a pod's addresses and refused ADDs
  podlease history coredns --since 2h       the pods whose names start so
  podlease history --at '10m ago'           all holders at that time
  podlease history --refused                who got no address, and why")]
pub struct Args {
    /// An address; a pod as namespace/name, a name or its start, or a UID; or a sandbox's id, which may be short
    #[arg(value_name = "ADDRESS|POD")]
    subject: Option<Subject>,
    #[command(flatten)]
    filter: HistoryFilter,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    args.filter.admit(args.subject.as_ref())?;
    let zone = time::local_zone();
    let when = args.filter.when(&zone)?;
    let networks = args.scope.networks()?;
    let (read, outcome) = scope::snapshots(&networks, !args.filter.refused);
    let (holders, refusals) = find(args, &read, &when);

    let address = match args.subject {
        Some(Subject::Address(address)) => Some(address),
        _ => None,
    };
    let remark = address.filter(|_| holders.is_empty());
    let remark = remark.and_then(|it| nobody::could_have(it, &read));
    if args.format.is_json() {
        remark.iter().for_each(text::warn);
        match args.filter.refused {
            true => out.json(&refusals)?,
            false => out.json(&holders)?,
        }
        return Ok(outcome);
    }
    let screen = args.format.screen();
    let mut parts = Vec::new();
    if !holders.is_empty() {
        parts.push(Holder::table(&holders, &zone, screen));
    }
    if !refusals.is_empty() {
        parts.push(RefusalRow::table(&refusals, &zone, screen));
    }
    if parts.is_empty() {
        parts.push(screen.prose(match remark {
            Some(remark) => remark,
            None if args.filter.refused => "No refused ADD is on record.".to_owned(),
            None => nobody::on_record(address, &read, &zone),
        }));
    }
    write!(out, "{}", parts.join("\n"))?;
    Ok(outcome)
}

/// Both oldest first.
fn find(args: &Args, read: &[Snapshot<'_>], when: &When) -> (Vec<Holder>, Vec<RefusalRow>) {
    let with_holder = |period| (holder(&period), period);
    let mut held = Vec::from_iter(read.iter().flat_map(periods).map(with_holder));
    let mut refusals = Vec::from_iter(read.iter().flat_map(refusals));
    match &args.subject {
        Some(Subject::Pod(name)) => {
            let holders = held.iter().map(|(it, _)| &it.owner);
            let best = name.best_of(holders.chain(refusals.iter().map(|it| &it.owner)));
            held.retain(|(it, _)| best.fits(&it.owner));
            refusals.retain(|it| best.fits(&it.owner));
        }
        Some(Subject::Address(address)) => {
            held.retain(|(it, _)| it.address == *address);
            refusals.clear();
        }
        None => refusals.retain(|_| args.filter.refused),
    }
    held.retain(|(_, it)| {
        !args.filter.refused && when.overlaps(it.since.into(), it.latest_end().map(Into::into))
    });
    held.sort_by_key(|(it, _)| it.since);
    refusals.retain(|it| when.overlaps(it.first.0, Some(it.last.0)));
    refusals.sort_by_key(|it| it.last);
    (held.into_iter().map(|(it, _)| it).collect(), refusals)
}

fn holder(period: &Period<'_>) -> Holder {
    let (until, state, reason) = match period.end {
        End::NotYet(judged) => (None, Some(rows::state(judged)), rows::reason(judged)),
        End::Freed(event) => {
            let is_reclaim = event.action == Action::Reclaim;
            let how = if is_reclaim { "reclaimed" } else { "released" };
            let reason = format!("{how}: {}", event.reason);
            (Some(rows::moment(event.time)), None, reason)
        }
        End::Unrecorded { .. } => {
            let reason = "freed at an unknown time, by host-local or by removing the file";
            (None, None, reason.to_owned())
        }
    };
    Holder {
        node: None,
        network: period.network.to_owned(),
        address: period.address,
        owner: rows::owner(period.owner, period.pod),
        since: rows::moment(period.since),
        until,
        state,
        reason,
    }
}

fn refusals<'a>(snapshot: &'a Snapshot<'_>) -> impl Iterator<Item = RefusalRow> + 'a {
    snapshot.refused_adds.iter().map(|it| RefusalRow {
        node: None,
        network: snapshot.network.name.clone(),
        owner: rows::owner(Some(&it.owner), it.pod.as_ref()),
        cause: it.cause.clone(),
        first: rows::moment(it.first),
        last: rows::moment(it.last),
        count: it.count,
        message: it.message.clone(),
        served: snapshot.has_served(it),
    })
}
