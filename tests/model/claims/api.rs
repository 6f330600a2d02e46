//! The API server's claims, and the controller of `agent/src/claims/controller.rs`.

use podlease_core::claims::{Absence, absence, returned};
use podlease_report::Claim;

use super::names::{holder_of, number_of};
use super::promises::Sight;
use super::shared::{Shared, once_for};
use super::world::World;
use crate::facts::Time;

/// It stands for a UID and a version, whose numbers would set equal states apart.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Precondition {
    Absent,
    /// The claim is still as it was read.
    Holds,
    Outdated,
}

/// A create, a conditional replace or, with no claim, a conditional delete.
#[derive(Clone, Debug, Hash, PartialEq)]
pub struct Request {
    pub address: usize,
    pub precondition: Precondition,
    pub claim: Option<Shared<Claim>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Answered,
    AnswerLost,
    /// The sender gives it up. It may land at any later time, or never.
    Late,
}

/// A claim as it was read.
#[derive(Clone, Debug, Hash, PartialEq)]
pub struct Stored {
    pub claim: Shared<Claim>,
    pub precondition: Precondition,
}

impl Stored {
    pub fn giving_back(&self) -> Request {
        let free = || returned(&self.claim, Time::default()).map(Shared::from);
        Request {
            address: number_of(self.claim.address),
            precondition: self.precondition,
            claim: once_for(&self.claim, free),
        }
    }
}

impl World {
    pub fn get(&self, address: usize) -> Option<Stored> {
        Some(Stored {
            claim: self.claims[address].clone()?,
            precondition: Precondition::Holds,
        })
    }

    pub fn holder_at(&self, address: usize) -> Option<(usize, usize)> {
        holder_of(self.claims[address].as_ref()?)
    }

    /// Tells whether the sender hears of a success.
    pub fn send(&mut self, request: Request, fate: Fate) -> bool {
        match fate {
            Fate::Answered => return self.land(request),
            Fate::AnswerLost => _ = self.land(request),
            Fate::Late => self.late.push(request),
        }
        false
    }

    pub fn land(&mut self, request: Request) -> bool {
        let address = request.address;
        let is_met = match request.precondition {
            Precondition::Absent => self.claims[address].is_none(),
            Precondition::Holds => true,
            Precondition::Outdated => false,
        };
        if !is_met {
            self.see_if(
                request.precondition == Precondition::Outdated,
                Sight::Outdated,
            );
            return false;
        }
        if let Some(claim) = &request.claim {
            self.note_taking(address, claim);
        }
        self.put(address, request.claim);
        true
    }

    pub fn put(&mut self, address: usize, claim: Option<Shared<Claim>>) {
        self.claims[address] = claim;
        let outdate = |of: usize, precondition: &mut Precondition| {
            if of == address && *precondition == Precondition::Holds {
                *precondition = Precondition::Outdated;
            }
        };
        for request in &mut self.late {
            outdate(request.address, &mut request.precondition);
        }
        for agent in self.nodes.iter_mut().map(|node| &mut node.agent) {
            for request in (agent.tasks.iter_mut()).filter_map(|task| task.replacement.as_mut()) {
                outdate(request.address, &mut request.precondition);
            }
            for stored in agent.stale_watch.iter_mut().flatten() {
                outdate(number_of(stored.claim.address), &mut stored.precondition);
            }
        }
    }

    /// The controller's request for this claim, once it has read the Node. A grace may end at any time.
    pub fn control(&mut self, address: usize) -> Option<Request> {
        let (stored, (node, _)) = (self.get(address)?, self.holder_at(address)?);
        let state = self.nodes[node].object.as_deref();
        self.see(match absence(stored.claim.holder.as_ref()?, state)? {
            Absence::Declared => Sight::Declared,
            Absence::Presumed => Sight::Presumed,
        });
        Some(stored.giving_back())
    }
}
