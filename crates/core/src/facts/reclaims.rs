//! The reclaims in the history, added up for one event.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Action, Event, ReclaimCause, Time};
use crate::text::{Printable, clip, count, some_of};

#[derive(Default, Serialize, Deserialize)]
pub struct Reclaims {
    groups: Vec<Group>,
    pub latest: Time,
}

#[derive(Serialize, Deserialize)]
struct Group {
    network: String,
    cause: Option<ReclaimCause>,
    leases: usize,
}

impl Reclaims {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Passes over any other kind of event.
    pub fn note(&mut self, network: &str, event: &Event) {
        if event.action == Action::Reclaim {
            self.latest = self.latest.max(event.time);
            self.add(Group {
                network: network.to_owned(),
                cause: event.cause,
                leases: event.addresses.len(),
            });
        }
    }

    pub fn and(mut self, more: Self) -> Self {
        self.latest = self.latest.max(more.latest);
        more.groups.into_iter().for_each(|it| self.add(it));
        self
    }

    fn add(&mut self, more: Group) {
        let is_alike = |it: &&mut Group| it.network == more.network && it.cause == more.cause;
        match self.groups.iter_mut().find(is_alike) {
            Some(group) => group.leases += more.leases,
            None => self.groups.push(more),
        }
    }
}

impl fmt::Display for Reclaims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: usize = self.groups.iter().map(|it| it.leases).sum();
        let groups = some_of(&self.groups, |it| it);
        write!(f, "Reclaimed {}: {groups}", count(total, "lease"))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in network {}",
            self.leases,
            Printable(clip(&self.network, 64))
        )?;
        let Some(cause) = self.cause else {
            return Ok(());
        };
        let because = match cause {
            ReclaimCause::NamespaceGone => "the pod's network namespace is gone",
            ReclaimCause::NoOwner => "the lease file names no owner",
            ReclaimCause::Reboot => "leased before the last reboot",
            ReclaimCause::Unlisted => "the runtime does not list the sandbox",
        };
        write!(f, " ({}: {because})", cause.label())
    }
}
