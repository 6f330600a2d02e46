//! `podlease release`.

use std::io::Write;
use std::net::IpAddr;

use anyhow::{Result, bail};

use super::entry::{self, Entry};
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output, refuse};
use crate::config::parse_host;
use crate::inventory::{Network, Snapshot};
use crate::ipam;
use crate::rules::{Answer, Judged, Objection, Occasion, Plan, Verdict};
use crate::text::{self, count};

/// Free an address, and the other addresses of the same attachment
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease release 10.244.1.7
  podlease release fd00:244::7 --network cbr0 --force")]
pub struct Args {
    /// An address that `podlease list` shows
    #[arg(value_parser = address)]
    address: IpAddr,
    /// Free it even if it is live, or may be
    #[arg(long)]
    force: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    parse_host(text.trim()).ok_or("not an IP address")
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let Args { address, force, .. } = *args;
    let networks = args.scope.networks()?;
    // Looking first leaves no lock file or notes in networks that have nothing to do with it.
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    if outcome != Outcome::Fine {
        bail!("nothing was freed, since a network that cannot be read may have {address}");
    }
    let (snapshot, seen) = match holders(&snapshots, address)[..] {
        [] => return Ok(refuse(format_args!("{address} is not leased"))),
        [only] => only,
        ref several => bail!(
            "several networks have {address}; give --network with one of {}",
            Network::names(several.iter().map(|(it, _)| it.network))
        ),
    };
    let occasion = Occasion::Release { address, force };
    let (plan, failure) = match snapshot.rehearse(occasion) {
        objected @ Plan {
            answer: Answer::Objected(_),
            ..
        } => (objected, None),
        _ => snapshot.carry_out(occasion)?,
    };
    if let Answer::Objected(objection) = &plan.answer {
        return Ok(refuse(explain(objection, address, snapshot.network, seen)));
    }
    if let Some(error) = failure {
        return Err(error.into());
    }

    let entries = Entry::all(snapshot, &plan.freed);
    entry::print(&entries, args.json, out)?;
    if !args.json {
        writeln!(out, "Freed {}.", count(entries.len(), "lease"))?;
    }
    out.flush()?;
    ipam::kept_for_ports(&plan).for_each(text::log);
    if !plan.kept_for_ports.is_empty() && !force {
        return Ok(Outcome::Problem);
    }
    if let Verdict::CannotTell(..) | Verdict::Doubtful = seen.verdict {
        text::log("its pod cannot be seen from here; if it still runs, recreate it");
    }
    Ok(Outcome::Fine)
}

/// The networks that lease `address` or, if none does, those that hold it back.
fn holders<'a>(
    snapshots: &'a [Snapshot<'a>],
    address: IpAddr,
) -> Vec<(&'a Snapshot<'a>, &'a Judged)> {
    let (holding, leasing): (Vec<_>, Vec<_>) = snapshots
        .iter()
        .filter_map(|it| Some((it, it.entries.get(&address)?)))
        .partition(|(_, judged)| judged.entry.is_unleased());
    if leasing.is_empty() { holding } else { leasing }
}

fn explain(objection: &Objection, address: IpAddr, network: &Network, seen: &Judged) -> String {
    let (holder, verdict) = (seen.entry.holder(), &seen.verdict);
    match objection {
        Objection::Obstacle | Objection::Unreadable(..) => format!(
            "cannot free {address}: it is taken by {holder}; as root, look at {}",
            network.lease_dir().join(address.to_string()).display()
        ),
        Objection::Unleased => format!(
            "{verdict}, and has no lease here to free; it is passed over for as long as it is up"
        ),
        Objection::MayBeLive | Objection::SharedFilesystem => format!(
            "{address} may be up in a namespace that cannot be entered; run as root on the node, or add --force"
        ),
        Objection::Live => format!(
            "{address} is live ({verdict}), and belongs to {holder}; stop that first, or add --force"
        ),
        Objection::Changed => format!("{address} has no lease to free, or a new one; look again"),
    }
}
