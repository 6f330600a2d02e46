//! The steps of an ADD that needs claims, as a state machine. The plugin drives it against the real
//! node and agent, and the model check against imagined ones.
//!
//! Whoever chooses the addresses goes first. In a cluster-wide pool that is the agent, so that a lost
//! race leaves no trace in the store. In a `perNode` share, and for a repeated ADD, it is the store.

use std::collections::BTreeSet;
use std::net::IpAddr;

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Sharing {
    ClusterWide,
    /// A checked share is one in which the agent has found no claim of another node's.
    PerNode {
        is_checked: bool,
    },
}

/// What the driver must do next.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum AddStep {
    /// Take a nonce that is past the attachment's tombstone and lease, for [`ClaimedAdd::begun`].
    /// Then fail instead, if a DEL has passed the nonce of the last attempt or of the call's start.
    Begin,
    /// Lease these, and let the store choose any others, for [`ClaimedAdd::leased`] or
    /// [`ClaimedAdd::lease_refused`].
    Lease(Vec<IpAddr>),
    /// Claim these, and let the agent choose any others, for [`ClaimedAdd::claimed`].
    Claim(Vec<IpAddr>),
    /// Free the lease that has this nonce and leave a tombstone, for [`ClaimedAdd::withdrawn`].
    Withdraw,
    /// Free the node's stale leases, and go on with [`AddStep::Begin`].
    Sweep,
    /// See whether a tombstone has ended this nonce meanwhile, for [`ClaimedAdd::confirmed`].
    Confirm,
    Done,
    /// End with the last error.
    Fail,
}

/// What came of asking the agent.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Outcome {
    Granted(Vec<IpAddr>),
    /// Others have these, one of which was asked for.
    Taken(Vec<IpAddr>),
    Full {
        has_own_claims: bool,
    },
    Barred,
    /// Asking again would not help. Some of its claims may have been made.
    Failed,
    /// A claim may have been made all the same, or may be yet.
    Unanswered,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct ClaimedAdd {
    sharing: Sharing,
    /// The addresses that the pod asked for.
    requested: Vec<IpAddr>,
    /// Those that it has found it cannot have.
    pub avoided: BTreeSet<IpAddr>,
    /// Whether the attachment had a lease when this attempt began.
    is_repeated: bool,
    leased: Option<Vec<IpAddr>>,
    is_granted: bool,
    has_swept: bool,
    after_withdrawal: AddStep,
}

impl ClaimedAdd {
    /// The first step is [`AddStep::Begin`].
    pub fn new(sharing: Sharing, requested: Vec<IpAddr>) -> Self {
        Self {
            sharing,
            requested,
            avoided: BTreeSet::new(),
            is_repeated: false,
            leased: None,
            is_granted: false,
            has_swept: false,
            after_withdrawal: AddStep::Fail,
        }
    }

    /// The store refuses a request that the pool does not offer, before anything is claimed for it.
    pub fn begun(&mut self, has_lease: bool, are_requests_offered: bool) -> AddStep {
        (self.is_repeated, self.leased, self.is_granted) = (has_lease, None, false);
        let requested = self.requested.clone();
        match self.sharing == Sharing::ClusterWide && !has_lease && are_requests_offered {
            true => AddStep::Claim(requested),
            false => AddStep::Lease(requested),
        }
    }

    /// `addresses` are those that need a claim.
    pub fn leased(&mut self, addresses: Vec<IpAddr>) -> AddStep {
        self.leased = Some(addresses.clone());
        match self.is_granted {
            true => AddStep::Confirm,
            false => AddStep::Claim(addresses),
        }
    }

    /// `in_use` is the address that something on this node has, if that was the reason.
    pub fn lease_refused(&mut self, in_use: Option<IpAddr>) -> AddStep {
        match self.is_granted {
            true => self.try_without(Vec::from_iter(in_use)),
            false => AddStep::Fail,
        }
    }

    /// Whether it would rather go on with no claim than wait for long.
    pub fn may_go_unclaimed(&self) -> bool {
        self.sharing == Sharing::PerNode { is_checked: true } && self.avoided.is_empty()
    }

    pub fn claimed(&mut self, outcome: Outcome, has_time: bool) -> AddStep {
        match (outcome, self.leased.clone()) {
            (Outcome::Granted(_), Some(_)) => AddStep::Confirm,
            (Outcome::Granted(addresses), None) => {
                self.is_granted = true;
                AddStep::Lease(addresses)
            }
            (Outcome::Taken(addresses), _) => self.try_without(addresses),
            // A dead pod here may have the address, and the agent may not have looked yet.
            (Outcome::Full { has_own_claims }, _) if has_own_claims && !self.has_swept => {
                self.has_swept = true;
                self.withdraw_and(AddStep::Sweep)
            }
            (Outcome::Unanswered | Outcome::Failed, Some(_)) if self.may_go_unclaimed() => {
                AddStep::Confirm
            }
            (Outcome::Unanswered, Some(leased)) if has_time => AddStep::Claim(leased),
            // Whatever the agent has chosen for this nonce is returned.
            (Outcome::Unanswered, None) => self.withdraw_and(AddStep::Begin),
            // The earlier ADD's addresses stay until the DEL.
            _ if self.is_repeated => AddStep::Fail,
            _ => self.withdraw_and(AddStep::Fail),
        }
    }

    pub fn withdrawn(&self, has_time: bool) -> AddStep {
        match has_time {
            true => self.after_withdrawal.clone(),
            false => AddStep::Fail,
        }
    }

    /// The agent may be returning the claims of a nonce that has been ended.
    pub fn confirmed(&mut self, is_ended: bool) -> AddStep {
        match is_ended {
            true => self.withdraw_and(AddStep::Fail),
            false => AddStep::Done,
        }
    }

    fn try_without(&mut self, addresses: Vec<IpAddr>) -> AddStep {
        let is_needed = |address| self.requested.contains(address);
        let has_choice = !addresses.iter().any(is_needed);
        let known = self.avoided.len();
        self.avoided.extend(&addresses);
        match has_choice && self.avoided.len() > known {
            true => self.withdraw_and(AddStep::Begin),
            false => self.withdraw_and(AddStep::Fail),
        }
    }

    fn withdraw_and(&mut self, next: AddStep) -> AddStep {
        self.after_withdrawal = next;
        AddStep::Withdraw
    }
}
