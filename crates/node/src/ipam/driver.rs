//! Carries out the steps of a [`Call`] on the real store and the real node.

use std::net::IpAddr;
use std::thread;
use std::time::Duration;

use podlease_core::call::{Call, Decision, Errand, Purpose, Reading, Step, Written};

use super::ports::PortRemover;
use super::queue::Queue;
use super::{Observer, Target, refusal};
use crate::cni::{Args, Error};
use crate::config::{Location, Settings};
use crate::facts::{Caller, Entries, FailureCause, Ledger};
use crate::kernel::{self, View, Watchdog};
use crate::pool::Pool;
use crate::rules::{Answer, Need, Occasion, Plan, Refusal};
use crate::store::{self, EarlierRefusal, Reservation, Role, Stamp, Store, Wanted};
use crate::{runtime, text};

/// A dead namespace has been seen at the far end of a link for up to 33 ms.
const LINGERING: Duration = Duration::from_millis(100);
/// How long an ADD waits for others to remove host ports, just to get the pod's own address back.
const PATIENCE_FOR_OWN: Duration = Duration::from_secs(2);

pub struct Driver<'a> {
    call: Call,
    purpose: Purpose<'a>,
    location: &'a Location,
    settings: Settings,
    /// Whether `settings` are the config's, and so should be left for the commands to find.
    pub has_settings: bool,
    pub netns: Option<&'a str>,
    /// They name the pod of a lease that host-local wrote, for the history.
    pub del_args: Option<Args<'a>>,
    /// The addresses that the agent chose. If one cannot be had the call has not failed, since the
    /// agent can choose another.
    pub proposed: &'a [IpAddr],
    /// The fingerprints of the surveys that stand for this call. Its own would have the first.
    surveys: Vec<u64>,
    /// For an ADD, whether the runtime has a cache, if that is known.
    has_cache: Option<bool>,
    observer: Observer,
    queue: Queue<'a>,
    /// While it is being confirmed.
    earlier_refusal: Option<EarlierRefusal>,
    ports: PortRemover<'a>,
    /// For stderr, which may block.
    messages: Vec<String>,
}

/// How a hold of the lock ends, unless the call fails.
enum Unlocking {
    Done(Box<Decision>),
    For(Errand),
}

/// What a call brings to its next hold of the lock.
#[derive(Default)]
struct Carried {
    /// It is counted under the lock.
    failure: Option<Error>,
    /// They need not be read again while the store has this stamp.
    entries: Option<(Stamp, Entries)>,
    /// Without a stamp each read begins a generation, which then says nothing of other programs.
    cannot_stamp: bool,
}

impl<'a> Driver<'a> {
    pub fn new(
        location: &'a Location,
        settings: Settings,
        pool: &'a Pool,
        occasion: Occasion<'a>,
    ) -> Self {
        // A survey stands only for the addresses that were looked for, and for callers that see the
        // same. One by STATUS does not stand for an ADD, since a pod may have been starting.
        // The first sticky ADD needs the whole ledger, to note whose the addresses are.
        let fingerprints = |by_add: &[bool]| {
            let view = View::own();
            let fingerprint =
                |by_add| store::fingerprint(&(pool.spec(), &view, by_add, settings.is_sticky));
            by_add.iter().map(fingerprint).collect()
        };
        let (surveys, has_cache) = match occasion {
            Occasion::Add(_) => (fingerprints(&[true]), runtime::has_cache()),
            Occasion::Status => (fingerprints(&[false, true]), None),
            _ => Default::default(),
        };
        let terms = settings.terms(pool);
        Self {
            call: Call::default(),
            purpose: Purpose { terms, occasion },
            location,
            settings,
            has_settings: true,
            netns: None,
            del_args: None,
            proposed: &[],
            surveys,
            has_cache,
            observer: Observer::default(),
            queue: Queue::new(location, !matches!(occasion, Occasion::Status)),
            earlier_refusal: None,
            ports: PortRemover::new(location),
            messages: Vec::new(),
        }
    }

    pub fn open(&self) -> Result<Store, store::Error> {
        let mut store = Store::open(self.location, Role::Plugin, self.settings.lock_timeout)?;
        if self.has_settings {
            store.note_settings(self.settings);
        }
        store.state.has_cache = self.has_cache.unwrap_or(store.state.has_cache);
        Ok(store)
    }

    /// Ends a call for which [`Self::open`] has failed.
    pub fn locked_out(&self, error: store::Error) -> Error {
        let cause = match error {
            store::Error::Busy { .. } => FailureCause::LockTimeout,
            _ => FailureCause::Store,
        };
        let error = error.into();
        if let Occasion::Add(add) = self.purpose.occasion {
            store::note_failed_add(self.location, &add.owner, add.pod.as_ref(), cause, &error);
        }
        error
    }

    /// Goes on from `store` until the plan is applied. Gives `None` if a STATUS finds the lock busy.
    pub fn run(mut self, mut store: Store) -> Result<Option<Plan>, Error> {
        let occasion = self.purpose.occasion;
        let (mut carried, hung_before) = (Carried::default(), store.state.hung.clone());
        self.observer.watchdog = Watchdog::after(hung_before.clone());
        let outcome = loop {
            let unlocking = self.under_lock(&mut store, carried);
            if let (Err(error), Occasion::Add(_)) = (&unlocking, occasion) {
                store.count_failed_add(FailureCause::of(error.code));
            }
            let hung = self.observer.watchdog.remembered();
            if hung != hung_before {
                store.state.hung = hung;
            }
            let closed = store.close();
            let warning = closed.warning.filter(|new| !self.messages.contains(new));
            self.messages.extend(warning);
            carried = match unlocking {
                Ok(Unlocking::For(errand)) => self.run_errand(errand, closed.stamp),
                Ok(Unlocking::Done(decision)) => break Ok(Some(decision.plan)),
                Err(error) => {
                    if let Occasion::Add(add) = occasion {
                        let (pod, cause) = (add.pod.as_ref(), FailureCause::of(error.code));
                        store::record_refusal(self.location, &add.owner, pod, cause, &error);
                    }
                    break Err(error);
                }
            };
            store = match (self.open(), occasion) {
                (Ok(store), _) => store,
                (Err(store::Error::Busy { .. }), Occasion::Status) => break Ok(None),
                (Err(error), _) => break Err(self.locked_out(error)),
            };
        };
        self.queue.leave();
        self.ports.leave();
        self.messages.iter().for_each(text::log);
        outcome
    }

    fn under_lock(&mut self, store: &mut Store, mut carried: Carried) -> Result<Unlocking, Error> {
        self.ports.end_turn(store);
        if let Some(error) = carried.failure.take() {
            return Err(error);
        }
        let purpose = self.purpose;
        // The reservation lasts until the lease files exist.
        let (mut reservation, mut write_failure) = (None, None);
        let mut step = self.call.locked();
        loop {
            step = match step {
                Step::ReadPart => {
                    let caller = store.caller(false);
                    let part = self.read_part(store, &caller);
                    self.call.part_read(purpose, caller, part)
                }
                Step::CheckQueue => {
                    let lacks_survey = self.wanted().is_some_and(|own| !store.is_surveyed(&own));
                    let is_busy = lacks_survey && self.queue.is_busy();
                    self.call.queue_checked(purpose, is_busy)
                }
                Step::ReadWhole(reading) => {
                    let caller = store.caller(true);
                    let ledger = self.read_whole(store, reading, &caller, &mut carried)?;
                    self.call.whole_read(purpose, caller, ledger)
                }
                Step::ShareRefusal => {
                    let call = self.fingerprint();
                    if let Some(error) = self.queue.shared_refusal(store, call) {
                        return Err(error);
                    }
                    self.earlier_refusal = store.earlier_refusal(call);
                    match self.earlier_refusal {
                        Some(_) => self.call.has_earlier_refusal(),
                        None => self.call.has_no_shared_refusal(),
                    }
                }
                Step::Reserve(chosen, decision) => {
                    // The last one would stand in the way of the same address.
                    drop(reservation.take());
                    let made = reservation.insert(self.reserve(store, &chosen));
                    self.call.reserved(decision, &made.leased_elsewhere)
                }
                Step::ListNeighbours => {
                    let watchdog = &mut self.observer.watchdog;
                    let theirs = reservation.take().map(|last| last.their_leases(watchdog));
                    self.call.neighbours_listed(theirs.into_iter().flatten())
                }
                Step::TakeTurn(errand) => {
                    let has_turn = match &errand {
                        Errand::RemovePorts(owners) | Errand::RemoveResults(owners) => {
                            self.ports.try_turn(store, owners)
                        }
                        _ => self.queue.try_turn(),
                    };
                    self.call.turn_tried(errand, has_turn)
                }
                Step::Write(mut decision) => {
                    let (written, failure) = self.write(store, &mut decision.plan);
                    write_failure = failure;
                    self.call.written(decision, &written)
                }
                Step::Unlock(errand) => return Ok(Unlocking::For(errand)),
                Step::Unwritten(set) => return Err(refusal::unwritten(set, write_failure)),
                Step::Done(decision) => {
                    match (&decision.plan.answer, write_failure) {
                        (Answer::Leased(_), _) => store.check_still_locked()?,
                        (Answer::Refused(Refusal::Unavailable(_, address)), _)
                            if self.proposed.contains(address) => {}
                        (Answer::Refused(why), _) => return Err(self.refuse(store, why, &decision)),
                        (_, Some(failure)) => return Err(failure.into()),
                        (_, None) => {}
                    }
                    return Ok(Unlocking::Done(decision));
                }
            };
        }
    }

    /// `None` for a call that leases nothing.
    fn wanted(&self) -> Option<Wanted<'_>> {
        (!self.surveys.is_empty()).then(|| Wanted {
            wish: self.call.wish(self.purpose),
            reuse_delay: self.settings.reuse_delay,
            is_sticky: self.settings.is_sticky,
            surveys: &self.surveys,
        })
    }

    fn read_part(&self, store: &mut Store, caller: &Caller) -> Option<Ledger> {
        match self.purpose.occasion {
            Occasion::Del(owner) => store.read_part_of(owner, caller),
            Occasion::Add(add) => store.read_part(Some(&add.owner), &self.wanted()?, caller),
            _ => store.read_part(None, &self.wanted()?, caller),
        }
    }

    fn read_whole(
        &self,
        store: &mut Store,
        reading: Reading,
        caller: &Caller,
        carried: &mut Carried,
    ) -> Result<Ledger, Error> {
        let entries = match (carried.entries.take(), reading) {
            (Some((stamp, entries)), _) if store.is_in_step() && store.found() == Some(stamp) => {
                entries
            }
            (_, Reading::EvenWithoutNotes) => store.read_entries_anyhow(caller)?,
            (_, Reading::TrustingNotes) => store.read_entries_quickly(caller)?,
            (_, Reading::EveryFile) => store.read_entries(caller)?,
        };
        let mut ledger = store.ledger(entries, self.wanted().as_ref());
        ledger.generation.take_if(|_| carried.cannot_stamp);
        Ok(ledger)
    }

    fn reserve(&mut self, store: &Store, chosen: &[IpAddr]) -> Reservation {
        let (pool, neighbours) = (self.purpose.terms.pool, &self.call.observation.neighbours);
        let overlapping =
            (pool.extents()).flat_map(|span| neighbours.leasing_between(span.first(), span.last()));
        let mut surveyed = Vec::from_iter(overlapping.flat_map(|other| other.lease_dir.as_deref()));
        surveyed.sort_unstable();
        surveyed.dedup();
        let has_sandbox =
            matches!(self.purpose.occasion, Occasion::Add(add) if add.sandbox.is_some());
        let watchdog = &mut self.observer.watchdog;
        store.reserve(chosen, pool, &surveyed, has_sandbox, watchdog)
    }

    fn write(&mut self, store: &mut Store, plan: &mut Plan) -> (Written, Option<store::Error>) {
        let events = plan.changes.iter_mut().flat_map(|change| &mut change.event);
        for event in events.filter(|event| event.pod.is_none()) {
            event.pod = self.del_args.and_then(Args::pod);
        }
        let applied = store.apply(plan);
        if let Occasion::Add(_) = self.purpose.occasion {
            store.note_pool(self.purpose.terms.pool.spec());
        }
        if let Some(&survey) = self.surveys.first().filter(|_| plan.settles_survey) {
            store.note_survey(survey, plan);
        }
        let reclaimed = applied.reclaimed.iter();
        self.messages
            .extend(reclaimed.map(|event| refusal::reclaimed(event, plan)));
        self.messages.extend(refusal::kept_for_leftovers(plan));
        let written = Written {
            failed: applied.failed,
            has_reclaimed: !applied.reclaimed.is_empty(),
            was_hasty: self.observer.watchdog.was_hasty(),
        };
        (written, applied.first_failure)
    }

    fn refuse(&self, store: &mut Store, why: &Refusal, decision: &Decision) -> Error {
        let Decision { ledger, plan } = decision;
        let (network, pool) = (&self.location.network, self.purpose.terms.pool);
        let is_surveyed = self.call.observation.survey.is_some();
        let error = refusal::error(why, network, pool, plan, is_surveyed);
        if plan.settles_survey && self.purpose.is_first_add(ledger) {
            (self.queue).share_refusal(store, self.fingerprint(), error.clone());
        }
        if let Some(namespaces) = self.call.grounds_of_refusal(self.purpose, decision) {
            store.note_refusal(
                self.fingerprint(),
                &ledger.entries,
                namespaces,
                error.clone(),
            );
        }
        error
    }

    /// Of all that a refusal depends on, other than the store and the node.
    fn fingerprint(&self) -> u64 {
        let (terms, requested) = (self.purpose.terms, self.call.wish(self.purpose).requested);
        store::fingerprint(&(&self.surveys, requested, terms.reclaim, terms.max_leases))
    }

    /// `stamp` is the one with which the store was left.
    fn run_errand(&mut self, errand: Errand, stamp: Option<Stamp>) -> Carried {
        let (mut entries, mut outcome) = (None, Ok(()));
        let observation = &mut self.call.observation;
        match errand {
            Errand::Look(need, mut ledger) => {
                ledger.generation.take_if(|_| stamp.is_none());
                outcome = self.look(&need, &ledger);
                // Paths alone free nothing, so a change that the stamp misses can do no harm.
                entries = stamp.zip((need == Need::Paths).then_some(ledger.entries));
            }
            Errand::ConfirmRefusal => {
                let watchdog = &mut self.observer.watchdog;
                let stands = |earlier: &EarlierRefusal| {
                    kernel::are_still_bound(watchdog, &earlier.namespaces)
                };
                let earlier = self.earlier_refusal.take().filter(stands);
                return Carried {
                    failure: earlier.map(|earlier| earlier.error),
                    ..Carried::default()
                };
            }
            Errand::AwaitSurvey => self.queue.wait(),
            Errand::AwaitPorts => {
                self.queue.leave();
                outcome = self.ports.wait(match self.call.takes_back(self.purpose) {
                    true => PATIENCE_FOR_OWN.min(self.settings.lock_timeout),
                    false => self.settings.lock_timeout,
                });
            }
            Errand::RemovePorts(owners) => {
                self.queue.leave();
                self.ports.remove(&owners, observation);
            }
            Errand::RemoveResults(owners) => {
                let watchdog = &mut self.observer.watchdog;
                runtime::remove_results(watchdog, &owners, &mut observation.cache);
            }
            Errand::BePatient => self.observer.watchdog.be_patient(),
            Errand::Retry => {}
        }
        Carried {
            failure: (outcome.err()).filter(|_| !self.call.survives_failed_errand(self.purpose)),
            entries,
            cannot_stamp: stamp.is_none(),
        }
    }

    fn look(&mut self, need: &Need, ledger: &Ledger) -> Result<(), Error> {
        let target = Target {
            location: self.location,
            pool: Some(self.purpose.terms.pool),
            ledger,
            observation: &mut self.call.observation,
        };
        match need {
            Need::Paths => self.observer.paths(&mut [target]),
            Need::Cache(owners) => self.observer.postponed(target, owners),
            Need::Addresses => self.observer.addresses(target, self.netns)?,
            _ => {
                if *need == Need::PauseAndSurvey {
                    thread::sleep(LINGERING);
                }
                self.queue.begin_survey();
                self.observer.survey(&mut [target], self.netns)?;
            }
        }
        Ok(())
    }
}
