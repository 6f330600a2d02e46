//! `podlease release`.

use std::io::Write;
use std::net::IpAddr;
use std::slice;

use anyhow::{Result, bail};

use super::entry::{self, Entry};
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output, refuse};
use crate::config::parse_host;
use crate::inventory::{Network, Snapshot};
use crate::ipam::{Review, State, Tenant, Verdict};
use crate::pool::Pool;
use crate::store::{Action, Holder, Role};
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
    let address = args.address;
    let networks = args.scope.networks()?;
    // Looking first leaves no lock file or notes in networks that have nothing to do with it.
    let (snapshots, outcome) = scope::snapshots(&networks);
    if outcome != Outcome::Fine {
        bail!("nothing was freed, since a network that cannot be read may have {address}");
    }
    let (network, review, seen) = match holders(&snapshots, address)[..] {
        [] => return Ok(refuse(format_args!("{address} is not leased"))),
        [only] => only,
        ref several => bail!(
            "several networks have {address}; give --network with one of {}",
            Network::names(several.iter().map(|&(network, ..)| network))
        ),
    };
    if let Some(objection) = objection(args, network, review, seen) {
        return Ok(refuse(objection));
    }
    let freed = match free(args, network, seen)? {
        Ok(freed) => freed,
        Err(objection) => return Ok(refuse(objection)),
    };

    let entries = Entry::all(&network.name, slice::from_ref(&freed));
    entry::print(&entries, args.json, out)?;
    if !args.json {
        writeln!(out, "Freed {}.", count(entries.len(), "lease"))?;
    }
    if let Verdict::OutOfSight(_) = freed.verdict {
        out.flush()?;
        text::log("its pod cannot be seen from here; if it still runs, recreate it");
    }
    Ok(Outcome::Fine)
}

/// The networks that lease `address` or, if none does, those that hold it back.
fn holders<'a>(
    snapshots: &'a [Snapshot<'a>],
    address: IpAddr,
) -> Vec<(&'a Network, &'a Review, &'a Tenant)> {
    let (leasing, holding): (Vec<_>, _) = snapshots
        .iter()
        .filter_map(|it| {
            let review = it.review.as_ref()?;
            Some((it.network, review, review.tenant_of(address)?))
        })
        .partition(|(.., tenant)| tenant.record.place().is_none());
    if leasing.is_empty() { holding } else { leasing }
}

fn objection(args: &Args, network: &Network, review: &Review, tenant: &Tenant) -> Option<String> {
    let (address, verdict) = (args.address, &tenant.verdict);
    let is_in_use = tenant.state() == State::Live || *verdict == Verdict::HeldFromElsewhere;
    match tenant.record.holder {
        Holder::OddEntry | Holder::Unreadable(_) => Some(format!(
            "cannot free {address}: it is taken by {}; as root, look at {}",
            tenant.record.describe_holder(),
            network.lease_dir().join(address.to_string()).display()
        )),
        Holder::Stranger(_) | Holder::Neighbour { .. } if tenant.state() == State::Live => {
            Some(format!(
                "{verdict}, and has no lease here to free; it is passed over for as long as it is up"
            ))
        }
        _ if args.force => None,
        _ if scope::may_be_live_unseen(review, tenant) => Some(format!(
            "{address} may be up in a namespace that cannot be entered; run as root on the node, or add --force"
        )),
        _ if is_in_use => Some(format!(
            "{address} is live ({verdict}), and belongs to {}; stop that first, or add --force",
            tenant.record.describe_holder()
        )),
        _ => None,
    }
}

/// Judges the address again under the lock, and frees it or gives the objection.
fn free(args: &Args, network: &Network, seen: &Tenant) -> Result<Result<Tenant, String>> {
    let gone = format!("{} has no lease to free", args.address);
    let Some(mut store) = network.open(Role::Operator)? else {
        return Ok(Err(gone));
    };
    let mut review = network.review(&mut store, &Pool::default())?;
    let is_as_seen = |tenant: &Tenant| {
        tenant.record.owner() == seen.record.owner()
            && tenant.record.addresses().any(|own| own == args.address)
    };
    let Some(tenant) = review.tenants.drain(..).find(is_as_seen) else {
        return Ok(Err(gone));
    };
    if let Some(objection) = objection(args, network, &review, &tenant) {
        return Ok(Err(objection));
    }
    let force = if args.force { " --force" } else { "" };
    store.free(
        &tenant.record,
        Action::Release,
        &format!("podlease release{force}"),
    )?;
    store.cast_doubt_on(tenant.record.addresses());
    Ok(Ok(tenant))
}
