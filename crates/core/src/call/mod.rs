//! The steps of one call of the plugin, as a state machine.
//!
//! A driver takes the store's lock and calls [`Call::locked`]. It then carries out each [`Step`],
//! and reports the result to the method that the step names, which gives the next step. The plugin
//! drives it against the real node, and the model check against an imagined one.
//!
//! The lock is held only to read and to write. Whatever else is needed is an [`Errand`], after which
//! the ledger is read again.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::cni::AttachmentId;
use crate::facts::{BoundNamespace, Caller, Entry, Ledger, Observation};
use crate::rules::{self, Answer, Need, Occasion, Plan, Refusal, Request, Terms};
use crate::shortcut::Wish;

#[cfg(test)]
mod tests;

/// How often an ADD chooses again, in one hold of the lock, because another network has its choice.
/// It may lose to each ADD of a burst in turn, so this is more than the pods of any node. It is there
/// for a failing disk, on which every address seems taken.
const MAX_CHOICES: u16 = 1024;

/// What a call is for. It is the same at every step.
#[derive(Clone, Copy)]
pub struct Purpose<'a> {
    pub terms: Terms<'a>,
    pub occasion: Occasion<'a>,
}

/// All that a call remembers from one step to the next.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Call {
    /// Errands leave here what they find.
    pub observation: Observation,
    /// Whether the shortcut has proved not to be enough.
    needs_whole: bool,
    /// Under `sticky`, whether it has stopped trying for the address that the pod last had.
    has_given_up_own: bool,
    has_retried: bool,
    /// The addresses that it has found other networks to have, beyond what a survey shows.
    leased_elsewhere: BTreeSet<IpAddr>,
    choices: u16,
}

/// What the driver must do next. It holds the lock.
pub enum Step {
    /// Read by the shortcut, for [`Call::part_read`].
    ReadPart,
    /// Find out whether another call is making a survey that would serve this one, for
    /// [`Call::queue_checked`].
    CheckQueue,
    /// Read the whole ledger, for [`Call::whole_read`].
    ReadWhole(Reading),
    /// End with the refusal of a like call whose survey began while this one waited. Otherwise go on
    /// with [`Call::has_earlier_refusal`] if a like call was refused on this very store, or else
    /// with [`Call::has_no_shared_refusal`].
    ShareRefusal,
    /// Reserve the chosen addresses against the node's other networks, for [`Call::reserved`].
    Reserve(Vec<IpAddr>, Box<Decision>),
    /// List all the addresses of the networks that had the last choice, for
    /// [`Call::neighbours_listed`].
    ListNeighbours,
    /// Try for the turn that the errand needs, without waiting, for [`Call::turn_tried`].
    TakeTurn(Errand),
    /// Apply the plan, for [`Call::written`].
    Write(Box<Decision>),
    /// Unlock, run the errand, and lock again.
    Unlock(Errand),
    /// Unlock, and answer as the plan says.
    Done(Box<Decision>),
    /// Unlock, and fail because the lease in this range set could not be written.
    Unwritten(usize),
}

/// How much of the store a whole read must see for itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// A DEL must work whatever has become of the notes.
    EvenWithoutNotes,
    /// Nothing is freed before a survey, so a note's word for a lease file will do.
    TrustingNotes,
    EveryFile,
}

/// What is done without the lock.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Errand {
    /// Look at the node, for the entries of this ledger.
    Look(Need, Box<Ledger>),
    /// End with the earlier refusal, if each namespace that its call saw is still there.
    ConfirmRefusal,
    AwaitSurvey,
    AwaitPorts,
    RemovePorts(Vec<AttachmentId>),
    RemoveResults(Vec<AttachmentId>),
    /// Give every path its full time from now on, even one that hung for an earlier call.
    BePatient,
    /// Nothing but to read again.
    Retry,
}

/// A plan, and the ledger from which it was made.
pub struct Decision {
    pub ledger: Ledger,
    pub plan: Plan,
}

/// How applying a plan went.
#[derive(Default)]
pub struct Written {
    /// The addresses of the changes that failed.
    pub failed: BTreeSet<IpAddr>,
    pub has_reclaimed: bool,
    /// Whether a look has given up on a path sooner than usual.
    pub was_hasty: bool,
}

impl Call {
    /// A command's, which has looked at the node before it takes the lock.
    pub fn having_seen(observation: Observation) -> Self {
        Self {
            observation,
            needs_whole: true,
            ..Self::default()
        }
    }

    pub fn locked(&mut self) -> Step {
        self.choices = 0;
        self.read()
    }

    /// `part` is `None` if only a whole read can tell.
    pub fn part_read(
        &mut self,
        purpose: Purpose<'_>,
        caller: Caller,
        part: Option<Ledger>,
    ) -> Step {
        match part {
            Some(ledger) => self.decide(purpose, caller, ledger),
            None => self.start_on_whole(),
        }
    }

    pub fn queue_checked(&mut self, purpose: Purpose<'_>, is_busy: bool) -> Step {
        if is_busy {
            return self.await_survey();
        }
        Step::ReadWhole(match purpose.occasion {
            Occasion::Del(_) => Reading::EvenWithoutNotes,
            _ if self.observation.survey.is_none() => Reading::TrustingNotes,
            _ => Reading::EveryFile,
        })
    }

    pub fn whole_read(&mut self, purpose: Purpose<'_>, caller: Caller, ledger: Ledger) -> Step {
        self.decide(purpose, caller, ledger)
    }

    pub fn has_no_shared_refusal(&mut self) -> Step {
        self.start_on_whole()
    }

    pub fn has_earlier_refusal(&mut self) -> Step {
        (self.needs_whole, self.observation) = (true, Observation::default());
        Step::Unlock(Errand::ConfirmRefusal)
    }

    /// The namespaces on which the refusal in `decision` rests, if it would be the same for any first
    /// ADD that finds the same store and those namespaces.
    pub fn grounds_of_refusal(
        &self,
        purpose: Purpose<'_>,
        decision: &Decision,
    ) -> Option<Vec<BoundNamespace>> {
        let is_for_room = matches!(
            decision.plan.answer,
            Answer::Refused(Refusal::Exhausted(_) | Refusal::TooManyLeases(_))
        );
        // A later call sees that the lease files are the same, but a hold is in a record alone.
        let entries = &decision.ledger.entries;
        let has_only_files = !entries
            .values()
            .any(|entry| matches!(entry, Entry::Hold(_)));
        (is_for_room && has_only_files && purpose.is_first_add(&decision.ledger))
            .then(|| self.observation.as_bound_namespaces(entries))?
    }

    /// `taken` are those of the chosen addresses that another network has. One that was known to be
    /// was chosen for want of any other, and so is leased all the same.
    pub fn reserved(&mut self, decision: Box<Decision>, taken: &BTreeSet<IpAddr>) -> Step {
        self.choices += 1;
        if taken.is_subset(&self.leased_elsewhere) || self.choices == MAX_CHOICES {
            return Step::Write(decision);
        }
        self.leased_elsewhere.extend(taken);
        // Listing costs more than a second choice, but less than many.
        match self.choices {
            1 => self.read(),
            _ => Step::ListNeighbours,
        }
    }

    pub fn neighbours_listed(&mut self, theirs: impl IntoIterator<Item = IpAddr>) -> Step {
        self.leased_elsewhere.extend(theirs);
        self.read()
    }

    pub fn turn_tried(&mut self, errand: Errand, has_turn: bool) -> Step {
        match errand {
            _ if has_turn => Step::Unlock(errand),
            Errand::Look(..) => self.await_survey(),
            _ => Step::Unlock(Errand::AwaitPorts),
        }
    }

    pub fn written(&mut self, decision: Box<Decision>, written: &Written) -> Step {
        match &decision.plan.answer {
            Answer::Leased(leased) => {
                match leased
                    .iter()
                    .position(|address| written.failed.contains(address))
                {
                    None => Step::Done(decision),
                    // One stale lease that cannot be removed must not cost the ADD the others.
                    Some(_) if written.has_reclaimed && !self.has_retried => {
                        self.has_retried = true;
                        Step::Unlock(Errand::Retry)
                    }
                    Some(set) => Step::Unwritten(set),
                }
            }
            // A path that hung for an earlier call may only be slow, and hide stale leases.
            Answer::Refused(_) if written.was_hasty => {
                self.observation = Observation::default();
                Step::Unlock(Errand::BePatient)
            }
            _ => Step::Done(decision),
        }
    }

    /// Tells whether the call goes on after an errand that failed. Stickiness never costs a pod its
    /// start, so such an ADD stops trying for its own address. If it has the need still, it asks again.
    pub fn survives_failed_errand(&mut self, purpose: Purpose<'_>) -> bool {
        let was_trying = self.takes_back(purpose);
        if was_trying {
            self.has_given_up_own = true;
            self.start_afresh();
        }
        was_trying
    }

    /// Whether it still tries for the address that the pod last had.
    pub fn takes_back(&self, purpose: Purpose<'_>) -> bool {
        let is_add = matches!(purpose.occasion, Occasion::Add(_));
        is_add && purpose.terms.takes_back && !self.has_given_up_own
    }

    pub fn wish<'a>(&'a self, purpose: Purpose<'a>) -> Wish<'a> {
        let pool = purpose.terms.pool;
        let request = match purpose.occasion {
            Occasion::Add(request) => Some(request),
            _ => None,
        };
        Wish {
            pool,
            requested: request.map_or(Vec::new(), |request| request.by_set(pool).0),
            returning: (request.filter(|_| self.takes_back(purpose))).and_then(Request::pod_key),
            leased_elsewhere: &self.leased_elsewhere,
        }
    }

    fn read(&self) -> Step {
        match self.needs_whole {
            true => Step::CheckQueue,
            false => Step::ReadPart,
        }
    }

    fn decide(&mut self, purpose: Purpose<'_>, caller: Caller, mut ledger: Ledger) -> Step {
        self.observation.caller = caller;
        ledger.rotation.leased_elsewhere = self.leased_elsewhere.clone();
        let terms = Terms {
            takes_back: self.takes_back(purpose),
            ..purpose.terms
        };
        let plan = rules::plan(&ledger, &self.observation, terms, purpose.occasion);
        match plan.answer {
            Answer::Need(Need::WholeLedger) if purpose.is_first_add(&ledger) => Step::ShareRefusal,
            Answer::Need(Need::WholeLedger) => self.start_on_whole(),
            Answer::Need(Need::AwaitPorts) => Step::Unlock(Errand::AwaitPorts),
            Answer::Need(Need::RemovePorts(owners)) => Step::TakeTurn(Errand::RemovePorts(owners)),
            Answer::Need(Need::RemoveResults(owners)) => {
                Step::TakeTurn(Errand::RemoveResults(owners))
            }
            Answer::Need(Need::Survey) => Step::TakeTurn(Errand::Look(Need::Survey, ledger.into())),
            Answer::Need(need) => Step::Unlock(Errand::Look(need, ledger.into())),
            Answer::Leased(ref chosen) => {
                Step::Reserve(chosen.clone(), Decision { ledger, plan }.into())
            }
            _ => Step::Write(Decision { ledger, plan }.into()),
        }
    }

    /// What was seen for a part of the ledger says nothing of the rest.
    fn start_on_whole(&mut self) -> Step {
        (self.needs_whole, self.observation) = (true, Observation::default());
        self.read()
    }

    /// The other call may leave addresses plainly free.
    fn await_survey(&mut self) -> Step {
        self.start_afresh();
        Step::Unlock(Errand::AwaitSurvey)
    }

    fn start_afresh(&mut self) {
        (self.needs_whole, self.observation) = Default::default();
    }
}

impl Purpose<'_> {
    /// Whether it is the ADD of an attachment that has no lease. Only the refusal of such a call
    /// holds for another.
    pub fn is_first_add(&self, ledger: &Ledger) -> bool {
        match self.occasion {
            Occasion::Add(request) => {
                rules::attachment_of(&ledger.entries, &request.owner).is_none()
            }
            _ => false,
        }
    }
}
