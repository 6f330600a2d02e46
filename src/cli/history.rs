//! `podlease history`.

use std::io::Write;
use std::net::IpAddr;

use anyhow::{Context, Result};
use serde::Serialize;

use super::entry::{self, HolderTable, Owner};
use super::keep_list::bare_id;
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::config::parse_host;
use crate::facts::{Action, Time};
use crate::inventory::{End, Period, periods};
use crate::rules::State;
use crate::text::Table;
use crate::text::time::{self, TimeZone, Window};
use crate::{node, text};

/// Show who held an address and when, and why it was freed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease history 10.244.1.7 --at 14:02     whose traffic that was
  podlease history shop/web-0                every address that a pod has had
  podlease history --at '10m ago'            all holders at that time")]
pub struct Args {
    /// An address; a pod as namespace/name, a name or a UID; or a container id, which may be short
    #[arg(value_name = "ADDRESS|POD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    subject: Option<String>,
    /// Only holders at this time: RFC 3339, '2026-01-02 14:02', 14:02 or '10m ago'.
    /// With no offset, it is in this machine's time zone
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

#[derive(Serialize)]
struct Row<'a> {
    network: &'a str,
    address: IpAddr,
    #[serde(flatten)]
    owner: Owner<'a>,
    since: String,
    until: Option<String>,
    /// Only while the address is held.
    state: Option<State>,
    reason: String,
}

impl<'a> Row<'a> {
    fn new(period: &Period<'a>, show: impl Fn(Time) -> String) -> Self {
        let (until, state, reason) = match period.end {
            End::NotYet(judged) => (None, Some(judged.verdict.state()), entry::reason(judged)),
            End::Freed(event) => {
                let is_reclaim = event.action == Action::Reclaim;
                let how = if is_reclaim { "reclaimed" } else { "released" };
                let reason = format!("{how}: {}", event.reason);
                (Some(show(event.time)), None, reason)
            }
            End::Unrecorded { .. } => {
                let reason = "freed at an unknown time, by host-local or by removing the file";
                (None, None, reason.to_owned())
            }
        };
        Self {
            network: period.network,
            address: period.address,
            owner: Owner::new(period.owner, period.pod),
            since: show(period.since),
            until,
            state,
            reason,
        }
    }
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let zone = time::local_zone();
    let window = args.at.as_deref().map(|at| window(at, &zone)).transpose()?;
    let networks = args.scope.networks()?;
    let (read, outcome) = scope::snapshots(&networks, true);

    let mut found: Vec<_> = read.iter().flat_map(periods).collect();
    if let Some(subject) = &args.subject {
        keep_those_of(subject.trim(), &mut found);
    }
    if let Some(Window { first, last }) = window {
        found.retain(|period| period.touches(first.into(), last.into()));
    }
    found.sort_by_key(|period| period.since);

    if args.json {
        let rows: Vec<_> = found.iter().map(|it| Row::new(it, time::rfc3339)).collect();
        out.json(&rows)?;
    } else if found.is_empty() {
        let events = read.iter().filter_map(|it| it.history.first());
        let reach = match events.map(|event| event.time).min() {
            Some(oldest) => format!("The history begins at {}", time::show(oldest, &zone)),
            None => "There is no history, since only podlease keeps one".to_owned(),
        };
        writeln!(out, "No holder is on record. {reach}.")?;
    } else {
        write!(out, "{}", table(&found, &zone))?;
    }
    Ok(outcome)
}

/// Says on stderr how the time was understood.
fn window(at: &str, zone: &TimeZone) -> Result<Window> {
    let now = node::now();
    let window = Window::parse(at, zone, now).with_context(|| format!("--at {at:?}"))?;
    let (first, last) = (
        time::show(window.first, zone),
        time::show(window.last, zone),
    );
    let span = if first == last {
        first
    } else {
        format!("{first} to {last}")
    };
    let name = zone.iana_name().unwrap_or("as set by TZ or /etc/localtime");
    let future = if window.first > now.into() {
        ", which is in the future"
    } else {
        ""
    };
    text::log(format_args!("--at is {span} (time zone {name}){future}"));
    Ok(window)
}

fn keep_those_of(subject: &str, found: &mut Vec<Period<'_>>) {
    if let Some(address) = parse_host(subject) {
        return found.retain(|period| period.address == address);
    }
    let id = bare_id(subject);
    let container = |it: &Period<'_>| it.owner.map(|owner| owner.container.to_ascii_lowercase());
    let is_named = |it: &Period<'_>| {
        let names = it
            .pod
            .map(|pod| [pod.to_string(), pod.name.clone(), pod.uid.clone()]);
        names.iter().flatten().any(|name| name == subject) || container(it).as_ref() == Some(&id)
    };
    // A pod called "db" must not bring up every container whose id starts so.
    if found.iter().any(is_named) {
        found.retain(is_named);
    } else {
        found.retain(|it| container(it).is_some_and(|whole| whole.starts_with(&id)));
    }
}

fn table(found: &[Period<'_>], zone: &TimeZone) -> Table<8> {
    let mut table = HolderTable::new(["FROM", "UNTIL", "REASON"]);
    for period in found {
        let row = Row::new(period, |time| time::show(time, zone));
        let (until, reason) = match row.state {
            Some(state) => ("now", format!("{state}: {}", row.reason)),
            None => (row.until.as_deref().unwrap_or("?"), row.reason),
        };
        table.row(
            row.network,
            row.address,
            &row.owner,
            [&row.since, &until, &reason],
        );
    }
    table.0
}
