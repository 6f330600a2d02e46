//! An address and its holder, as `list`, `gc` and `release` print them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::SystemTime;

use podlease_text::{Screen, count, time};
use serde::{Deserialize, Serialize};

use crate::{Moment, NONE, Owner, Pod, State, finish};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub network: String,
    pub address: IpAddr,
    pub state: State,
    pub reason: String,
    /// Whether only its being in use keeps the address from being leased.
    pub held: bool,
    #[serde(flatten)]
    pub owner: Owner,
    pub since: Moment,
    /// From `gc`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freed_because: Option<String>,
    /// From `release`: whether the address is still up, and so will not be leased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stays_held: Option<bool>,
}

/// What the rows that stand together have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group<'a> {
    Pod(&'a Pod),
    Sandbox(&'a str),
    Nobody(IpAddr),
}

impl Lease {
    /// A pod's addresses stand together, where the first of them does. No rows make no table.
    pub fn table(leases: &[Self], screen: Screen) -> String {
        if leases.is_empty() {
            return String::new();
        }
        let mut places = BTreeMap::new();
        for (place, lease) in leases.iter().enumerate() {
            places.entry(lease.group()).or_insert(place);
        }
        let mut ordered = Vec::from_iter(leases);
        ordered.sort_by_cached_key(|it| places.get(&it.group()));

        let mut table = Owner::table(["AGE", "STATE", "REASON"]);
        let now = SystemTime::now();
        for lease in ordered {
            let [pod, id, interface] = lease.owner.cells(screen);
            table.row([
                &lease.node.as_deref().unwrap_or(NONE),
                &lease.network,
                &lease.address,
                &pod,
                &id,
                &interface,
                &time::brief(time::between(lease.since.0, now)),
                &lease.state,
                &lease.sentence(screen),
            ]);
            table.tone("STATE", lease.state.tone());
        }
        if leases.iter().all(|it| it.sentence(screen).is_empty()) {
            table.hide(&["REASON"]);
        }
        let has_nodes = leases.iter().any(|it| it.node.is_some());
        finish(table, has_nodes, &Owner::LONG_FORM, screen)
    }

    /// The last line of `list`.
    pub fn totals(leases: &[Self]) -> String {
        let states = [State::Live, State::Stale, State::Unknown].map(|state| {
            let n = leases.iter().filter(|it| it.state == state).count();
            format!("{n} {state}")
        });
        let held = match leases.iter().filter(|it| it.held).count() {
            0 => String::new(),
            n => format!("; {n} held with no lease file"),
        };
        format!("{}: {}{held}.", Self::tally(leases), states.join(", "))
    }

    /// The last line of `gc` and `release`.
    pub fn freed(leases: &[Self], is_dry_run: bool) -> String {
        let verb = if is_dry_run { "Would free" } else { "Freed" };
        format!("{verb} {}.", Self::tally(leases))
    }

    /// "3 addresses of 1 pod and 1 unnamed sandbox".
    fn tally(leases: &[Self]) -> String {
        let (mut pods, mut sandboxes, mut ownerless) = (0, 0, 0);
        for (_, group) in BTreeSet::from_iter(leases.iter().map(Self::group)) {
            match group {
                Group::Pod(_) => pods += 1,
                Group::Sandbox(_) => sandboxes += 1,
                Group::Nobody(_) => ownerless += 1,
            }
        }
        let owners = [(pods, "pod"), (sandboxes, "unnamed sandbox")];
        let owners = owners.into_iter().filter(|&(n, _)| n > 0);
        let owners = Vec::from_iter(owners.map(|(n, noun)| count(n, noun)));
        let mut text = count(leases.len(), "address");
        if !owners.is_empty() {
            text += &format!(" of {}", owners.join(" and "));
        }
        if ownerless > 0 {
            text += &format!(" ({ownerless} with no owner)");
        }
        text
    }

    fn group(&self) -> (Option<&str>, Group<'_>) {
        let group = match (&self.owner.pod, &self.owner.container_id) {
            (Some(pod), _) => Group::Pod(pod),
            (None, Some(id)) => Group::Sandbox(id),
            (None, None) => Group::Nobody(self.address),
        };
        (self.node.as_deref(), group)
    }

    fn sentence(&self, screen: Screen) -> String {
        match &self.freed_because {
            Some(why) if *why != self.reason => format!("{why}; {}", self.reason),
            // A hundred reasons why all is well would bury the few that matter.
            _ if screen.is_narrow() && self.state == State::Live && !self.held => String::new(),
            _ => self.reason.clone(),
        }
    }
}
