//! `podlease gc`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output, keep_list, refuse};
use crate::facts::{self, Obstacle, Time};
use crate::inventory::{Network, Snapshot};
use crate::leaks::{DEFAULT_GRACE, GRACE_VARIABLE, NodeLeaks};
use crate::report::{self, Lease};
use crate::rules::{
    Answer, Judged, Keep, List, ListDoubt, ListedIds, Objection, Occasion, Plan, State, Verdict,
};
use crate::text::{self, Format, count};
use crate::{cni, ipam, rows};

/// Free stale leases now; with --keep, also those of sandboxes that are gone
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease gc --dry-run
  crictl pods -q | podlease gc --keep - --dry-run
  crictl pods -q | podlease gc --keep - --network cbr0

In the agent's container it asks the runtime, and needs no --keep. A live lease is never freed.")]
pub struct Args {
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also free unknown leases whose sandbox is not in this list of ids; - for standard input
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    keep: Option<PathBuf>,
    /// Spare unknown leases whose file is younger than this
    #[arg(long, env = GRACE_VARIABLE, value_name = "DURATION", default_value = DEFAULT_GRACE)]
    #[arg(value_parser = text::duration::parse)]
    grace: Duration,
    /// Go by the list even if it is empty or doubtful
    #[arg(long, requires = "keep")]
    force: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: ScopeArgs,
}

const RIGHT_LIST: &str = "it should come from `crictl pods -q`, not `crictl ps -q`";

/// What became of one network.
struct Sweep<'a> {
    snapshot: &'a Snapshot<'a>,
    freed: Vec<Lease>,
    outcome: Outcome,
    /// For stderr: why leases that the operator may have wanted gone are still there.
    remarks: Vec<String>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    // From before the list is read: a lease made since cannot be in it.
    let older_than = SystemTime::now()
        .checked_sub(args.grace)
        .map_or(Time::default(), Time::from);
    let networks = args.scope.networks()?;
    ensure!(
        args.keep.is_none() || networks.len() <= 1,
        "--keep needs --network, since a runtime lists only its own sandboxes; found {}",
        Network::names(&networks)
    );
    let keep = args.keep.as_deref().map(keep_list::read).transpose()?;
    if !args.force && keep.as_ref().and_then(|ids| ids.doubt(&[])) == Some(ListDoubt::Empty) {
        return Ok(refuse(
            "the list is empty, as it is when crictl fails; if no pod runs here, add --force, at first with --dry-run",
        ));
    }
    let (snapshots, mut outcome) = scope::snapshots(&networks, false);
    // After the snapshots, since a lease that has changed since those is not freed.
    let mut leaks = match keep {
        Some(_) => NodeLeaks::default(),
        None => NodeLeaks::ask_runtime(args.grace),
    };
    if !args.dry_run && (snapshots.iter()).any(|snapshot| has_unproved_leak(snapshot, &leaks)) {
        leaks.confirm(args.grace);
    }
    let mut sweeps = Vec::new();
    for snapshot in snapshots.iter().filter(|it| it.has_store) {
        match sweep(args, snapshot, keep.as_ref(), &leaks, older_than) {
            Ok(sweep) => sweeps.push(sweep),
            Err(error) => outcome = scope::failed(snapshot.network, &error),
        }
    }

    let freed = Vec::from_iter(sweeps.iter_mut().flat_map(|it| it.freed.drain(..)));
    rows::print_freed(&freed, args.dry_run, args.format, out)?;
    for sweep in &sweeps {
        outcome = outcome.max(sweep.outcome);
        for remark in &sweep.remarks {
            text::warn(format_args!(
                "network {}: {remark}",
                sweep.snapshot.network.name
            ));
        }
    }
    Ok(outcome)
}

fn sweep<'a>(
    args: &Args,
    snapshot: &'a Snapshot<'a>,
    keep: Option<&ListedIds>,
    leaks: &NodeLeaks,
    older_than: Time,
) -> Result<Sweep<'a>> {
    let entries = snapshot.entries.values();
    let owners = Vec::from_iter(entries.filter_map(|judged| judged.entry.owner()));
    let refused = |doubt: &str| Sweep {
        snapshot,
        freed: Vec::new(),
        outcome: Outcome::Problem,
        remarks: vec![format!(
            "{doubt}; --force overrides this, and --dry-run shows first what that would free"
        )],
    };
    if !args.force && keep.and_then(|ids| ids.doubt(&owners)) == Some(ListDoubt::OfAnotherKind) {
        return Ok(refused(
            "the leases name hexadecimal sandbox ids, and the list has none",
        ));
    }
    let list = match keep {
        Some(ids) => Some(ids.among(&owners)),
        None => (leaks.has_list_for(snapshot)).then(|| all_but_leaked(snapshot, leaks)),
    };
    // A list can be objected to, and stale leases go without one.
    let needed = (list.as_ref()).filter(|_| keep.is_some() || has_unproved_leak(snapshot, leaks));
    let occasion = Occasion::GcCommand(needed.map(|list| Keep {
        list,
        older_than,
        force: args.force,
    }));
    let (plan, failure) = match args.dry_run {
        true => (snapshot.rehearse(occasion), None),
        false => snapshot.carry_out(occasion)?,
    };
    match plan.answer {
        Answer::Objected(Objection::SharedFilesystem) => {
            return Ok(refused(
                "the leases are on a network filesystem, and the list may lack another host's sandboxes",
            ));
        }
        Answer::Objected(Objection::OtherIds) => {
            return Ok(refused(&format!(
                "nothing is freed, since the list names none of the live leases; {RIGHT_LIST}"
            )));
        }
        Answer::Objected(_) => {
            return Ok(refused(
                "an unlisted lease may be live in a network namespace that cannot be entered",
            ));
        }
        _ => {}
    }
    let (outcome, remarks) = match failure
        .map(|it| cni::Error::from(it).to_string())
        .or_else(|| unreadable(&plan))
    {
        Some(obstacle) => (Outcome::Incomplete, vec![obstacle]),
        None => (Outcome::Fine, remarks(args, list.as_ref(), &plan)),
    };
    Ok(Sweep {
        snapshot,
        freed: freed(snapshot, &plan),
        outcome,
        remarks,
    })
}

fn has_unproved_leak(snapshot: &Snapshot<'_>, leaks: &NodeLeaks) -> bool {
    let is_unproven = |address| {
        snapshot
            .entries
            .get(address)
            .is_some_and(Judged::is_unproven)
    };
    leaks.of(snapshot).addresses.iter().any(is_unproven)
}

/// The runtime lists only the kubelet's sandboxes, so its own list would not spare another program's.
fn all_but_leaked(snapshot: &Snapshot<'_>, leaks: &NodeLeaks) -> List {
    let leaked = leaks.of(snapshot).addresses;
    let others = (snapshot.entries.iter()).filter(|(address, _)| !leaked.contains(address));
    others
        .filter_map(|(_, judged)| judged.entry.owner().cloned())
        .collect()
}

fn freed(snapshot: &Snapshot<'_>, plan: &Plan) -> Vec<Lease> {
    let mut freed = rows::leases(snapshot, &plan.freed);
    for lease in &mut freed {
        lease.freed_because = Some(match lease.state {
            report::State::Stale => lease.reason.clone(),
            _ => "its sandbox is not in the list".to_owned(),
        });
    }
    freed
}

/// Without this, an ordinary user would be told that there is nothing to free.
fn unreadable(plan: &Plan) -> Option<String> {
    let is_unreadable = |it: &&Judged| {
        matches!(
            it.entry,
            facts::Entry::Obstacle(Obstacle::UnreadableFile(..))
        ) || matches!(it.verdict, Verdict::Unreadable(_))
    };
    let files = plan.left.values().filter(is_unreadable).count();
    let files = (files > 0).then(|| count(files, "lease file"))?;
    Some(format!(
        "cannot read {files}; run as root, and see `podlease list`"
    ))
}

fn remarks(args: &Args, list: Option<&List>, plan: &Plan) -> Vec<String> {
    let mut remarks = Vec::from_iter(ipam::kept_for_leftovers(plan));
    let mut remark = |applies: &dyn Fn(&Judged) -> bool, noun, rest: &str| {
        let is_explained =
            |it: &Judged| it.entry.owner().is_none_or(|it| plan.kept.contains_key(it));
        let leases = plan
            .left
            .values()
            .filter(|it| !it.entry.is_hold() && !is_explained(it));
        if let n @ 1.. = leases.filter(|it| applies(it)).count() {
            remarks.push(format!("kept {}{rest}", count(n, noun)));
        }
    };
    let omits = |it: &Judged| {
        list.zip(it.entry.owner())
            .is_some_and(|(list, it)| !list.has(it))
    };
    remark(
        &|it| list.is_none() && it.is_unproven(),
        "unknown lease",
        "; add `--keep - --dry-run`, with `crictl pods -q` as the input, to see whose sandboxes are gone",
    );
    remark(
        &|judged| args.keep.is_none() && list.is_some() && !omits(judged) && judged.is_unproven(),
        "unknown lease",
        ", which the runtime lists, or which may be too young or not the kubelet's",
    );
    remark(
        &|it| omits(it) && it.is_unproven(),
        "unlisted lease",
        &format!(
            " younger than --grace {}, or of another node",
            text::duration::show(args.grace)
        ),
    );
    remark(
        &|it| omits(it) && it.verdict.state() == State::Live,
        "live lease",
        &format!(" that the list lacks; {RIGHT_LIST}"),
    );
    remarks
}
