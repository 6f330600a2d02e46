//! `podlease gc`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::entry::{self, Entry};
use super::keep_list::KeepList;
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output, refuse, time};
use crate::inventory::Network;
use crate::ipam::{Review, State, Tenant};
use crate::pool::Pool;
use crate::store::{Holder, Role, Store, Time};
use crate::text::{self, count};

/// Free stale leases now; with --keep, also those of containers that are gone
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease gc --dry-run
  crictl pods -q | podlease gc --keep - --dry-run
  crictl pods -q | podlease gc --keep - --network cbr0

A live lease is never freed.")]
pub struct Args {
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also free unknown leases whose container is not in this list of ids; - for standard input
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    keep: Option<PathBuf>,
    /// Spare unknown leases whose file is younger than this
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "10m",
        requires = "keep"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    grace: Duration,
    /// Go by the list even if it is empty or doubtful
    #[arg(long, requires = "keep")]
    force: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

/// What may be freed.
struct Policy<'a> {
    args: &'a Args,
    keep: Option<KeepList>,
    /// From before the list was read: a lease made since cannot be in it.
    started: Time,
}

/// What became of one network.
struct Sweep<'a> {
    network: &'a Network,
    freed: Vec<Tenant>,
    left: Option<Review>,
    /// Why some or all of the work was not done.
    obstacle: Option<(Outcome, String)>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let started = Time::now();
    let networks = args.scope.networks()?;
    ensure!(
        args.keep.is_none() || networks.len() <= 1,
        "--keep needs --network, since a runtime lists only its own containers; found {}",
        Network::names(&networks)
    );
    let keep = args.keep.as_deref().map(KeepList::read).transpose()?;
    if keep.as_ref().is_some_and(KeepList::is_empty) && !args.force {
        return Ok(refuse(
            "the list is empty, as it is when crictl fails; if no container runs here, add --force",
        ));
    }
    let mut policy = Policy {
        args,
        keep,
        started,
    };
    let (sweeps, mut outcome) = scope::for_each(&networks, |network| policy.sweep(network));

    scope::warn_if_kept_out(sweeps.iter().filter_map(|sweep| sweep.left.as_ref()));
    let entries: Vec<_> = sweeps
        .iter()
        .flat_map(|sweep| Entry::all(&sweep.network.name, &sweep.freed))
        .collect();
    entry::print(&entries, args.json, out)?;
    if !args.json {
        let verb = if args.dry_run { "Would free" } else { "Freed" };
        writeln!(out, "{verb} {}.", count(entries.len(), "lease"))?;
    }
    out.flush()?;
    for sweep in sweeps {
        let (ending, remarks) = match sweep.obstacle {
            Some((ending, why)) => (ending, vec![why]),
            None => (
                Outcome::Fine,
                sweep.left.map_or(Vec::new(), |it| policy.remarks(&it)),
            ),
        };
        outcome = outcome.max(ending);
        for remark in remarks {
            text::log(format_args!("network {}: {remark}", sweep.network.name));
        }
    }
    Ok(outcome)
}

/// Without this, an ordinary user would be told that there is nothing to free.
fn unreadable(review: &Review) -> Option<(Outcome, String)> {
    let is_unreadable = |it: &&Tenant| matches!(it.record.holder, Holder::Unreadable(_));
    let files = review.tenants.iter().filter(is_unreadable).count();
    let why = format!(
        "cannot read {}; run as root, and see `podlease list`",
        count(files, "lease file")
    );
    (files > 0).then_some((Outcome::Incomplete, why))
}

fn containers(review: &Review) -> impl Iterator<Item = &str> {
    let owners = review.tenants.iter().filter_map(|it| it.record.owner());
    owners.map(|owner| owner.container.as_str())
}

impl Policy<'_> {
    fn sweep<'a>(&mut self, network: &'a Network) -> Result<Sweep<'a>> {
        let mut sweep = Sweep {
            network,
            freed: Vec::new(),
            left: None,
            obstacle: None,
        };
        let role = if self.args.dry_run {
            Role::Reader
        } else {
            Role::Operator
        };
        let Some(mut store) = network.open(role)? else {
            return Ok(sweep);
        };
        let mut review = network.review(&mut store, &Pool::default())?;
        if let Some(keep) = &mut self.keep {
            keep.mark_whole_ids(containers(&review));
        }
        if let Some(doubt) = self.doubt(&store, &review) {
            sweep.obstacle = Some((Outcome::Problem, format!("{doubt}; --force overrides this")));
        } else if self.args.dry_run {
            let tenants = review.tenants.drain(..);
            (sweep.freed, review.tenants) = tenants.partition(|it| self.why(it).is_some());
        } else {
            let (freed, failure) = review.reclaim(&mut store, |tenant| self.why(tenant));
            // This process may be blind to namespaces that the plugin sees.
            for tenant in &freed {
                store.cast_doubt_on(tenant.record.addresses());
            }
            sweep.freed = freed;
            sweep.obstacle = failure.map(|error| (Outcome::Incomplete, error.to_string()));
        }
        sweep.obstacle = sweep.obstacle.or_else(|| unreadable(&review));
        sweep.left = Some(review);
        Ok(sweep)
    }

    /// A reason not to go by the list.
    fn doubt(&self, store: &Store, review: &Review) -> Option<&'static str> {
        let keep = self.keep.as_ref().filter(|_| !self.args.force)?;
        let is_at_risk = |it| scope::may_be_live_unseen(review, it) && self.why(it).is_some();
        if store.is_on_shared_filesystem() {
            Some(
                "the leases are on a network filesystem, and the list may lack another host's containers",
            )
        } else if keep.is_of_another_kind(containers(review)) {
            Some("the leases name hexadecimal container ids, and the list has none")
        } else if review.tenants.iter().any(is_at_risk) {
            Some("an unlisted lease may be live in a namespace that cannot be entered")
        } else {
            None
        }
    }

    fn why(&self, tenant: &Tenant) -> Option<String> {
        if tenant.state() == State::Stale {
            return Some(format!("podlease gc: {}", tenant.verdict));
        }
        let frees = tenant.is_unproven_lease() && self.omits(tenant) && !self.is_young(tenant);
        frees.then(|| "podlease gc --keep: its container is not listed".to_owned())
    }

    fn omits(&self, tenant: &Tenant) -> bool {
        let list_and_owner = self.keep.as_ref().zip(tenant.record.owner());
        list_and_owner.is_some_and(|(keep, owner)| !keep.keeps(&owner.container))
    }

    fn is_young(&self, tenant: &Tenant) -> bool {
        let files = tenant.record.claims.iter().filter_map(|claim| claim.file);
        files.map(|file| file.modified()).any(|modified| {
            modified > self.started || time::between(modified, self.started) < self.args.grace
        })
    }

    /// Why leases that the operator may have wanted gone are still there.
    fn remarks(&self, left: &Review) -> Vec<String> {
        let mut remarks = Vec::new();
        let mut remark = |applies: &dyn Fn(&Tenant) -> bool, noun, rest: &str| {
            let tenants = left.tenants.iter().filter(|tenant| applies(tenant));
            if let n @ 1.. = tenants.flat_map(|it| it.record.leased()).count() {
                remarks.push(format!("kept {}{rest}", count(n, noun)));
            }
        };
        remark(
            &|it| self.keep.is_none() && it.is_unproven_lease(),
            "unknown lease",
            "; --keep frees those whose containers are gone",
        );
        remark(
            &|it| self.omits(it) && it.is_unproven_lease(),
            "unlisted lease",
            &format!(
                " younger than --grace {}",
                humantime::format_duration(self.args.grace)
            ),
        );
        remark(
            &|it| self.omits(it) && it.state() == State::Live,
            "live lease",
            " that the list lacks; it should come from `crictl pods -q`, not `crictl ps -q`",
        );
        remarks
    }
}
