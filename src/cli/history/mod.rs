//! `podlease history`.

mod nobody;

use std::io::Write;

use anyhow::Result;
use podlease_core::history::History;

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::inventory::Snapshot;
use crate::report::{HistoryFilter, Holder, RefusalRow, Subject};
use crate::rows;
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
    let (holders, refusals) =
        history_of(&read).select(args.subject.as_ref(), args.filter.refused, &when);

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

fn history_of(snapshots: &[Snapshot<'_>]) -> History {
    let mut history = History::default();
    for snapshot in snapshots {
        for event in &snapshot.history {
            history.add_event(&snapshot.network.name, event);
        }
        for (&address, judged) in &snapshot.entries {
            history.add_current(rows::current_holder(snapshot, address, judged));
        }
        history.refusals.extend(rows::refusals(snapshot));
    }
    history
}
