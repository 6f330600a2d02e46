//! `podlease release`.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::{Result, bail, ensure};

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output, refuse};
use crate::inventory::{Network, Snapshot};
use crate::ipam;
use crate::report::{Lease, PodName, Subject};
use crate::rows;
use crate::rules::{Answer, Judged, Objection, Occasion, Verdict};
use crate::text::{self, Format, some_of};

/// Free a pod's addresses, or an address and the others of the same interface
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease release 10.244.1.7 --dry-run
  podlease release 10.244.1.7
  podlease release shop/web-0 shop/web-1
  podlease release fd00:244::7 --network cbr0 --force")]
pub struct Args {
    /// Addresses that `podlease list` shows, or pods: namespace/name, a whole name, a UID or a sandbox's id
    #[arg(value_name = "ADDRESS|POD", required = true)]
    subjects: Vec<Subject>,
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Free it even if it is live, or may be
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: ScopeArgs,
}

/// One entry, which stands for its whole attachment.
#[derive(Clone, Copy)]
struct Target<'a> {
    snapshot: &'a Snapshot<'a>,
    address: IpAddr,
    seen: &'a Judged,
}

#[derive(Default)]
struct Done {
    /// `None` as long as everything has been refused.
    freed: Option<Vec<Lease>>,
    /// For stderr.
    remarks: Vec<String>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let networks = args.scope.networks()?;
    // Looking first leaves no lock file or notes in networks that have nothing to do with it.
    let (snapshots, mut outcome) = scope::snapshots(&networks, false);
    ensure!(
        outcome == Outcome::Fine,
        "nothing was freed, since a network that cannot be read may have the same address or pod"
    );
    // Every argument is understood before anything is freed.
    let mut targets = Vec::new();
    for subject in &args.subjects {
        let (found, otherwise) = match subject {
            Subject::Address(it) => (
                with_address(*it, &snapshots)?,
                format!("{it} is not leased"),
            ),
            Subject::Pod(it) => (
                of_pod(it, &snapshots)?,
                format!("no pod or sandbox {} has a lease", it.text),
            ),
        };
        if found.is_empty() {
            outcome = refuse(otherwise);
        }
        targets.extend(found);
    }
    let mut known = BTreeSet::new();
    targets.retain(|it| {
        known.insert((
            &it.snapshot.network.name,
            it.seen.entry.owner().ok_or(it.address),
        ))
    });

    let mut done = Done::default();
    for target in targets {
        let ended = release(args, target, &mut done);
        outcome =
            outcome.max(ended.unwrap_or_else(|it| scope::failed(target.snapshot.network, &it)));
    }
    if let Some(freed) = &done.freed {
        rows::print_freed(freed, args.dry_run, args.format, out)?;
    }
    done.remarks.iter().for_each(text::warn);
    Ok(outcome)
}

fn entries<'a>(snapshots: &'a [Snapshot<'a>]) -> impl Iterator<Item = Target<'a>> {
    snapshots.iter().flat_map(|snapshot| {
        let entries = snapshot.entries.iter();
        entries.map(move |(&address, seen)| Target {
            snapshot,
            address,
            seen,
        })
    })
}

/// In the network that leases `address` or, if none does, in the one that holds it back.
fn with_address<'a>(address: IpAddr, snapshots: &'a [Snapshot<'a>]) -> Result<Vec<Target<'a>>> {
    let (holding, leasing): (Vec<_>, Vec<_>) = entries(snapshots)
        .filter(|it| it.address == address)
        .partition(|it| it.seen.entry.is_unleased());
    let found = if leasing.is_empty() { holding } else { leasing };
    ensure!(
        found.len() <= 1,
        "several networks have {address}; give --network with one of {}",
        Network::names(found.iter().map(|it| it.snapshot.network))
    );
    Ok(found)
}

fn of_pod<'a>(name: &PodName, snapshots: &'a [Snapshot<'a>]) -> Result<Vec<Target<'a>>> {
    let is_named = |it: &Target<'_>| {
        name.is_exactly(&podlease_core::history::owner(
            it.seen.entry.owner(),
            it.seen.pod(),
        ))
    };
    let found = Vec::from_iter(entries(snapshots).filter(is_named));
    let holder = |it: &Target<'_>| match it.seen.pod() {
        Some(pod) => Some(pod.to_string()),
        None => Some(it.seen.entry.owner()?.container.clone()),
    };
    let holders = Vec::from_iter(BTreeSet::from_iter(found.iter().filter_map(holder)));
    if holders.len() > 1 {
        bail!(
            "nothing was freed, since {} could be any of {}",
            name.text,
            some_of(&holders, |it| it)
        );
    }
    Ok(found)
}

fn release(args: &Args, target: Target<'_>, done: &mut Done) -> Result<Outcome> {
    let Target {
        snapshot,
        address,
        seen,
    } = target;
    let occasion = Occasion::Release {
        address,
        force: args.force,
    };
    let (plan, failure) = match snapshot.rehearse(occasion) {
        plan if args.dry_run || matches!(plan.answer, Answer::Objected(_)) => (plan, None),
        _ => snapshot.carry_out(occasion)?,
    };
    if let Answer::Objected(objection) = &plan.answer {
        done.remarks.push(explain(objection, target));
        return Ok(Outcome::Problem);
    }
    if let Some(error) = failure {
        return Err(error.into());
    }

    let held = snapshot.held_after(&plan);
    let mut freed = rows::leases(snapshot, &plan.freed);
    freed
        .iter_mut()
        .for_each(|it| it.stays_held = Some(held.contains_key(&it.address)));
    done.freed.get_or_insert_default().extend(freed);
    done.remarks.extend(held.iter().map(|(address, it)| {
        format!(
            "{address} stays held, since {}; no pod gets it until it is down",
            it.verdict
        )
    }));
    done.remarks.extend(ipam::kept_for_leftovers(&plan));
    if !plan.kept.is_empty() && !args.force {
        return Ok(Outcome::Problem);
    }
    if let Verdict::CannotTell(..) | Verdict::Doubtful = seen.verdict {
        done.remarks.push(format!(
            "the pod of {address} cannot be seen from here; if it still runs, recreate it"
        ));
    }
    Ok(Outcome::Fine)
}

fn explain(objection: &Objection, target: Target<'_>) -> String {
    let Target { address, seen, .. } = target;
    let (holder, verdict) = (seen.holder(), &seen.verdict);
    let force = "see what --force would free with --dry-run";
    match objection {
        Objection::Obstacle | Objection::Unreadable(..) => format!(
            "cannot free {address}: it is taken by {holder}; as root, look at {}",
            target
                .snapshot
                .network
                .lease_dir()
                .join(address.to_string())
                .display()
        ),
        Objection::Unleased => format!(
            "{verdict}, and has no lease here to free; it stays held for as long as it is up"
        ),
        Objection::MayBeLive | Objection::SharedFilesystem | Objection::OtherIds => format!(
            "{address} may be up in a network namespace that cannot be entered or seen from here; run as root on the node, or {force}"
        ),
        Objection::Live => format!(
            "{address} is live ({verdict}), and belongs to {holder}; stop that first, or {force}"
        ),
        Objection::Changed => format!("{address} has no lease to free, or a new one; look again"),
    }
}
