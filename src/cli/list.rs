//! `podlease list`.

use std::io::Write;

use ipnet::IpNet;

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output, rows};
use crate::config::parse_host;
use crate::inventory::Network;
use crate::report::{Lease, PodName, State, Subject};
use crate::text::Format;

/// Show who has each address, and whether the lease is live, stale or unknown
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease list
  podlease list 10.244.1.7 -o wide
  podlease list -n shop --state stale,unknown
  podlease list --network cbr0 --json | jq -r '.[].address'")]
pub struct Args {
    /// Only these addresses or pods
    #[arg(value_name = "ADDRESS|POD")]
    subjects: Vec<Subject>,
    /// Only these addresses, or those in a CIDR
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = addresses)]
    address: Vec<IpNet>,
    /// Only these pods: namespace/name, a name or its start, a UID or a sandbox's id
    #[arg(long, value_name = "POD", value_delimiter = ',')]
    pod: Vec<PodName>,
    /// Only the pods in these Kubernetes namespaces
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    namespace: Vec<String>,
    /// Only addresses in these states
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    state: Vec<Wanted>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: ScopeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Wanted {
    Live,
    Stale,
    Unknown,
    Held,
}

/// A CIDR with host bits is one address, as `ip address` prints it.
fn addresses(text: &str) -> Result<IpNet, &'static str> {
    let cidr = text
        .trim()
        .parse()
        .ok()
        .filter(|it: &IpNet| *it == it.trunc());
    cidr.or_else(|| parse_host(text.trim()).map(IpNet::from))
        .ok_or("not a valid IP address or CIDR")
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let networks = args.scope.networks()?;
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    let all = Vec::from_iter(
        snapshots
            .iter()
            .flat_map(|it| rows::leases(it, &it.entries)),
    );
    let has_any = !all.is_empty();
    let leases = args.filter(all);

    let screen = args.format.screen();
    if args.format.is_json() {
        out.json(&leases)?;
    } else if !leases.is_empty() {
        write!(out, "{}", Lease::table(&leases, screen))?;
        if screen.has_footers() {
            write!(out, "{}", screen.prose(Lease::totals(&leases)))?;
        }
    } else if !snapshots.is_empty() {
        let names = Network::names(snapshots.iter().map(|it| it.network));
        let such = if has_any { "such " } else { "" };
        write!(
            out,
            "{}",
            screen.prose(format!("No {such}leases in {names}."))
        )?;
    }
    Ok(outcome)
}

impl Args {
    /// A lease must pass each filter that is given, by any of its values.
    fn filter(&self, mut leases: Vec<Lease>) -> Vec<Lease> {
        keep_any(&mut leases, &self.address, |cidr, it| {
            cidr.contains(&it.address)
        });
        keep_any(&mut leases, &self.namespace, |name, it| {
            it.owner
                .pod
                .as_ref()
                .is_some_and(|pod| pod.namespace == *name)
        });
        let pods = Vec::from_iter(self.pod.iter().cloned().map(Subject::Pod));
        for subjects in [&self.subjects, &pods] {
            let tests = Vec::from_iter(subjects.iter().map(|it| test_for(it, &leases)));
            keep_any(&mut leases, &tests, |test, it| test(it));
        }
        // Last, or else `web-1` would stand for `web-10` whenever it is in another state.
        keep_any(&mut leases, &self.state, |wanted, it| match wanted {
            Wanted::Live => it.state == State::Live,
            Wanted::Stale => it.state == State::Stale,
            Wanted::Unknown => it.state == State::Unknown,
            Wanted::Held => it.held,
        });
        leases
    }
}

fn test_for<'a>(subject: &'a Subject, all: &[Lease]) -> Box<dyn Fn(&Lease) -> bool + 'a> {
    match subject {
        Subject::Address(address) => Box::new(|it| it.address == *address),
        Subject::Pod(name) => {
            let best = name.best_of(all.iter().map(|it| &it.owner));
            Box::new(move |it| best.fits(&it.owner))
        }
    }
}

fn keep_any<T>(leases: &mut Vec<Lease>, values: &[T], passes: impl Fn(&T, &Lease) -> bool) {
    leases.retain(|lease| values.is_empty() || values.iter().any(|it| passes(it, lease)));
}
