//! Removing dead pods' host ports: one call at a time, outside the lock, and within a deadline.

use std::time::{Duration, Instant};

use crate::cni::{AttachmentId, Code, Error};
use crate::config::Location;
use crate::facts::{HostPorts, Observation};
use crate::runtime;
use crate::store::{Store, Task, Turn};

/// For one run of `portmap`, so that one that hangs leaves time for the next.
const PATIENCE: Duration = Duration::from_secs(8);
/// For all the runs of one call.
const TOTAL_PATIENCE: Duration = Duration::from_secs(20);

pub struct PortRemover<'a> {
    location: &'a Location,
    /// Kept until the plan is applied, so that the next call does not remove the same ports.
    turn: Option<Turn>,
    deadline: Option<Instant>,
    waited: Duration,
}

impl<'a> PortRemover<'a> {
    pub fn new(location: &'a Location) -> Self {
        Self {
            location,
            turn: None,
            deadline: None,
            waited: Duration::ZERO,
        }
    }

    /// Under the lock. If it gets the turn, an ADD for one of these containers waits from now on.
    pub fn try_turn(&mut self, store: &mut Store, owners: &[AttachmentId]) -> bool {
        let take = || Turn::take(self.location, Task::RemovePorts, Duration::ZERO);
        self.turn = self.turn.take().or_else(take);
        if self.turn.is_some() {
            store.note_removing_ports_of(owners.iter().map(|it| it.container.clone()).collect());
        }
        self.turn.is_some()
    }

    /// Under the lock, once the ports have been removed.
    pub fn end_turn(&self, store: &mut Store) {
        if self.turn.is_some() {
            store.note_removing_ports_of(Default::default());
        }
    }

    pub fn leave(&mut self) {
        self.turn = None;
    }

    /// Until no other call is removing ports. Earlier waits count against `patience`.
    pub fn wait(&mut self, patience: Duration) -> Result<(), Error> {
        let (began, patience) = (Instant::now(), patience.saturating_sub(self.waited));
        let turn = Turn::take(self.location, Task::RemovePorts, patience);
        self.waited += began.elapsed();
        let msg = "timed out waiting for another call to remove a dead pod's host ports";
        turn.map(drop)
            .ok_or_else(|| Error::new(Code::TryAgainLater, msg))
    }

    pub fn remove(&mut self, owners: &[AttachmentId], observation: &mut Observation) {
        let deadline = *self
            .deadline
            .get_or_insert_with(|| Instant::now() + TOTAL_PATIENCE);
        self.turn.iter().for_each(Turn::share_with_children);
        for owner in owners {
            let deadline = deadline.min(Instant::now() + PATIENCE);
            let removed = runtime::remove_host_ports(&self.location.network, owner, deadline);
            let cached = observation.cache.entry(owner.clone()).or_default();
            cached.host_ports = match removed {
                Ok(()) => HostPorts::None,
                Err(error) => HostPorts::Stuck(format!("{error:#}")),
            };
        }
    }
}
