//! One call of the plugin: read the ledger, ask the rules, fetch what they need, apply their plan.
//!
//! The lock is held only to read and to apply. Whatever else is needed is fetched without it, and
//! the ledger is then read again.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::thread;
use std::time::Duration;

use super::ports::PortRemover;
use super::queue::Queue;
use super::{Observer, Target, refusal};
use crate::cni::{Args, AttachmentId, Error};
use crate::config::{Location, Settings};
use crate::facts::{Entries, FailureCause, Ledger, Observation};
use crate::kernel::{View, Watchdog};
use crate::pool::Pool;
use crate::rules::{self, Answer, Need, Occasion, Plan, Request};
use crate::store::{self, Reservation, Role, Stamp, Store, Wanted};
use crate::{runtime, text};

/// A dead namespace has been seen at the far end of a link for up to 33 ms.
const LINGERING: Duration = Duration::from_millis(100);
/// How long an ADD waits for others to remove host ports, just to get the pod's own address back.
const PATIENCE_FOR_OWN: Duration = Duration::from_secs(2);

/// How often an ADD chooses again because another network has its choice, or cannot be read.
const MAX_CHOICES: usize = 16;

pub struct Call<'a> {
    location: &'a Location,
    settings: Settings,
    /// Whether `settings` are the config's, and so should be left for the commands to find.
    pub has_settings: bool,
    pool: &'a Pool,
    occasion: Occasion<'a>,
    pub netns: Option<&'a str>,
    /// They name the pod of a lease that host-local wrote, for the history.
    pub del_args: Option<Args<'a>>,
    requested: Vec<Option<IpAddr>>,
    /// The fingerprints of the surveys that stand for this call. Its own would have the first.
    surveys: Vec<u64>,
    /// For an ADD, whether the runtime has a cache, if that is known.
    has_cache: Option<bool>,

    observer: Observer,
    observation: Observation,
    queue: Queue<'a>,
    ports: PortRemover<'a>,
    needs_whole: bool,
    /// Under `sticky`, whether it still tries for the address that the pod last had.
    takes_back: bool,
    has_retried: bool,
    leased_elsewhere: BTreeSet<IpAddr>,
    /// For stderr, which may block.
    messages: Vec<String>,
}

/// How a call's hold of the lock ends.
enum Step {
    Finished(Result<Plan, Error>),
    Fetch(Need, Ledger),
    AwaitSurvey,
    AwaitPorts,
    RemovePorts(Vec<AttachmentId>),
    RemoveResults(Vec<AttachmentId>),
    Again,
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

impl<'a> Call<'a> {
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
        let (requested, surveys) = match occasion {
            Occasion::Add(request) => (request.by_set(pool).0, fingerprints(&[true])),
            Occasion::Status => (Vec::new(), fingerprints(&[false, true])),
            _ => Default::default(),
        };
        Self {
            location,
            settings,
            has_settings: true,
            pool,
            occasion,
            netns: None,
            del_args: None,
            requested,
            surveys,
            has_cache: matches!(occasion, Occasion::Add(_))
                .then(runtime::has_cache)
                .flatten(),
            observer: Observer::default(),
            observation: Observation::default(),
            queue: Queue::new(location, !matches!(occasion, Occasion::Status)),
            ports: PortRemover::new(location),
            needs_whole: false,
            takes_back: settings.is_sticky && matches!(occasion, Occasion::Add(_)),
            has_retried: false,
            leased_elsewhere: BTreeSet::new(),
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
        if let Occasion::Add(it) = self.occasion {
            store::note_failed_add(self.location, &it.owner, it.pod.as_ref(), cause, &error);
        }
        error
    }

    /// For a failure that was counted under the lock.
    fn on_record(&self, error: Error) -> Error {
        if let Occasion::Add(it) = self.occasion {
            let cause = FailureCause::of(error.code);
            store::record_refusal(self.location, &it.owner, it.pod.as_ref(), cause, &error);
        }
        error
    }

    /// Goes on from `store` until the plan is applied. Gives `None` if a STATUS finds the lock busy.
    pub fn run(mut self, mut store: Store) -> Result<Option<Plan>, Error> {
        let mut carried = Carried::default();
        let hung_before = store.state.hung.clone();
        self.observer.watchdog = Watchdog::after(hung_before.clone());
        let outcome = loop {
            let step = self.decide(&mut store, carried);
            let step = step.unwrap_or_else(|error| Step::Finished(Err(error)));
            if let (Step::Finished(Err(error)), Occasion::Add(_)) = (&step, self.occasion) {
                store.count_failed_add(FailureCause::of(error.code));
            }
            let hung = self.observer.watchdog.remembered();
            if hung != hung_before {
                store.state.hung = hung;
            }
            let closed = store.close();
            self.messages
                .extend(closed.warning.filter(|it| !self.messages.contains(it)));
            carried = Carried {
                cannot_stamp: closed.stamp.is_none(),
                ..Carried::default()
            };
            match step {
                Step::Finished(Ok(plan)) => break Ok(Some(plan)),
                Step::Finished(Err(error)) => break Err(self.on_record(error)),
                Step::Fetch(need, mut ledger) => {
                    ledger.generation.take_if(|_| carried.cannot_stamp);
                    carried.failure = self.fetch(&need, &ledger).err();
                    // Paths alone free nothing, so a change that the stamp misses can do no harm.
                    carried.entries = closed
                        .stamp
                        .zip((need == Need::Paths).then_some(ledger.entries));
                }
                Step::AwaitSurvey => {
                    self.queue.wait();
                    // The other call may have left addresses plainly free.
                    (self.needs_whole, self.observation) = Default::default();
                }
                Step::AwaitPorts => {
                    self.queue.leave();
                    let patience = match self.takes_back {
                        true => PATIENCE_FOR_OWN.min(self.settings.lock_timeout),
                        false => self.settings.lock_timeout,
                    };
                    carried.failure = self.ports.wait(patience).err();
                }
                Step::RemovePorts(owners) => {
                    self.queue.leave();
                    self.ports.remove(&owners, &mut self.observation);
                }
                Step::RemoveResults(owners) => {
                    let (watchdog, cache) =
                        (&mut self.observer.watchdog, &mut self.observation.cache);
                    runtime::remove_results(watchdog, &owners, cache);
                }
                Step::Again => {}
            }
            // Stickiness never costs a pod its start. If the ADD still has this need, it asks again.
            if self.takes_back && carried.failure.take().is_some() {
                (self.takes_back, self.needs_whole, self.observation) = Default::default();
            }
            store = match (self.open(), self.occasion) {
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

    /// All that is done under the lock.
    fn decide(&mut self, store: &mut Store, mut carried: Carried) -> Result<Step, Error> {
        self.ports.withdraw_claim(store);
        if let Some(error) = carried.failure.take() {
            return Err(error);
        }
        let mut choices = 0;
        let (ledger, plan, _reservation) = loop {
            let ledger = match self.read_part(store) {
                Some(part) => part,
                None if self.awaits_survey(store) && self.queue.is_busy() => {
                    return Ok(Step::AwaitSurvey);
                }
                None => self.read_whole(store, &mut carried)?,
            };
            let network = rules::Network {
                takes_back: self.takes_back,
                ..self.settings.for_rules(self.pool)
            };
            let plan = rules::plan(&ledger, &self.observation, network, self.occasion);
            if let (Answer::Leased(chosen), Occasion::Add(request)) = (&plan.answer, self.occasion)
            {
                let reservation = self.reserve(store, chosen, request);
                let known = self.leased_elsewhere.len();
                self.leased_elsewhere.extend(&reservation.leased_elsewhere);
                choices += 1;
                // Listing costs more than a second choice, but less than many.
                if choices > 1 && self.leased_elsewhere.len() > known {
                    let theirs = reservation.their_leases(&mut self.observer.watchdog);
                    self.leased_elsewhere.extend(theirs);
                }
                if self.leased_elsewhere.len() > known && choices < MAX_CHOICES {
                    continue;
                }
                break (ledger, plan, Some(reservation));
            }
            if plan.answer != Answer::Need(Need::WholeLedger) {
                break (ledger, plan, None);
            }
            let shared = self.queue.shared_refusal(store, || self.fingerprint());
            if let Some(error) = shared.filter(|_| self.is_first_add(&ledger)) {
                return Err(error);
            }
            (self.needs_whole, self.observation) = (true, Observation::default());
        };
        Ok(match plan.answer {
            Answer::Need(Need::Survey) if !self.queue.try_turn() => Step::AwaitSurvey,
            Answer::Need(Need::RemovePorts(owners)) if self.ports.claim(store, &owners) => {
                Step::RemovePorts(owners)
            }
            Answer::Need(Need::RemoveResults(owners)) if self.ports.claim(store, &owners) => {
                Step::RemoveResults(owners)
            }
            Answer::Need(Need::RemovePorts(_) | Need::RemoveResults(_) | Need::AwaitPorts) => {
                Step::AwaitPorts
            }
            Answer::Need(need) => Step::Fetch(need, ledger),
            _ => self.apply(store, &ledger, plan)?,
        })
    }

    fn reserve(&mut self, store: &Store, chosen: &[IpAddr], request: &Request) -> Reservation {
        let neighbours = &self.observation.neighbours;
        let overlapping = (self.pool.extents())
            .flat_map(|span| neighbours.leasing_between(span.first(), span.last()));
        let mut surveyed = Vec::from_iter(overlapping.flat_map(|other| other.lease_dir.as_deref()));
        surveyed.sort_unstable();
        surveyed.dedup();
        let (has_sandbox, watchdog) = (request.sandbox.is_some(), &mut self.observer.watchdog);
        store.reserve(chosen, self.pool, &surveyed, has_sandbox, watchdog)
    }

    fn wanted(&self) -> Option<Wanted<'_>> {
        (!self.surveys.is_empty()).then_some(Wanted {
            pool: self.pool,
            requested: &self.requested,
            reuse_delay: self.settings.reuse_delay,
            is_sticky: self.settings.is_sticky,
            pod: match self.occasion {
                Occasion::Add(request) if self.takes_back => request.pod_key(),
                _ => None,
            },
            surveys: &self.surveys,
            leased_elsewhere: &self.leased_elsewhere,
        })
    }

    fn awaits_survey(&self, store: &Store) -> bool {
        self.wanted().is_some_and(|it| !store.is_surveyed(it))
    }

    fn read_part(&mut self, store: &mut Store) -> Option<Ledger> {
        if self.needs_whole {
            return None;
        }
        self.observation.caller = store.caller(false);
        let caller = &self.observation.caller;
        let part = match (self.occasion, self.wanted()) {
            (Occasion::Del(owner), _) => store.read_part_of(owner, caller),
            (Occasion::Add(it), Some(wanted)) => store.read_part(Some(&it.owner), wanted, caller),
            (_, Some(wanted)) => store.read_part(None, wanted, caller),
            _ => None,
        };
        if part.is_none() {
            (self.needs_whole, self.observation) = (true, Observation::default());
        }
        part
    }

    fn read_whole(&mut self, store: &mut Store, carried: &mut Carried) -> Result<Ledger, Error> {
        self.observation.caller = store.caller(true);
        let caller = &self.observation.caller;
        let entries = match (carried.entries.take(), self.occasion) {
            (Some((stamp, entries)), _) if store.is_in_step() && store.found() == Some(stamp) => {
                entries
            }
            (_, Occasion::Del(_)) => store.read_entries_anyhow(caller)?,
            _ if self.observation.survey.is_none() => store.read_entries_quickly(caller)?,
            _ => store.read_entries(caller)?,
        };
        let mut ledger = store.ledger(entries, self.wanted());
        ledger.generation.take_if(|_| carried.cannot_stamp);
        Ok(ledger)
    }

    /// Only the refusal of such a call holds for another.
    fn is_first_add(&self, ledger: &Ledger) -> bool {
        matches!(self.occasion, Occasion::Add(it) if rules::attachment_of(&ledger.entries, &it.owner).is_none())
    }

    fn fingerprint(&self) -> u64 {
        let Settings {
            reclaim,
            max_leases,
            ..
        } = self.settings;
        store::fingerprint(&(&self.surveys, &self.requested, reclaim, max_leases))
    }

    fn fetch(&mut self, need: &Need, ledger: &Ledger) -> Result<(), Error> {
        let target = Target {
            location: self.location,
            pool: Some(self.pool),
            ledger,
            observation: &mut self.observation,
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

    fn apply(&mut self, store: &mut Store, ledger: &Ledger, mut plan: Plan) -> Result<Step, Error> {
        let events = plan.changes.iter_mut().filter_map(|it| it.event.as_mut());
        for event in events.filter(|it| it.pod.is_none()) {
            event.pod = self.del_args.and_then(Args::pod);
        }
        let applied = store.apply(&plan);
        if let Occasion::Add(_) = self.occasion {
            store.note_pool(self.pool.spec());
        }
        if let Some(&survey) = self.surveys.first().filter(|_| plan.settles_survey) {
            store.note_survey(survey, &plan);
        }
        self.messages.extend(
            applied
                .reclaimed
                .iter()
                .map(|it| refusal::reclaimed(it, &plan)),
        );
        self.messages.extend(refusal::kept_for_leftovers(&plan));

        let lost_set = match &plan.answer {
            Answer::Leased(leased) => leased.iter().position(|it| applied.failed.contains(it)),
            _ => None,
        };
        match (&plan.answer, applied.first_failure, lost_set) {
            (_, Some(error), Some(index)) => {
                // One stale lease that cannot be removed must not cost the ADD the others' addresses.
                let may_retry = !applied.reclaimed.is_empty() && !self.has_retried;
                self.has_retried = true;
                let Error { code, msg, details } = error.into();
                return match may_retry {
                    true => Ok(Step::Again),
                    false => Err(refusal::for_set(code, index, msg).details(details)),
                };
            }
            (Answer::Leased(_), ..) => store.check_still_locked()?,
            // A path that hung for an earlier call may only be slow, and hide stale leases.
            (Answer::Refused(_), ..) if self.observer.watchdog.be_patient() => {
                self.observation = Observation::default();
                return Ok(Step::Again);
            }
            (Answer::Refused(why), ..) => {
                let (network, is_surveyed) =
                    (&self.location.network, self.observation.survey.is_some());
                let error = refusal::error(why, network, self.pool, &plan, is_surveyed);
                if plan.settles_survey && self.is_first_add(ledger) {
                    self.queue
                        .share_refusal(store, self.fingerprint(), error.clone());
                }
                return Err(error);
            }
            (_, Some(error), _) => return Err(error.into()),
            _ => {}
        }
        Ok(Step::Finished(Ok(plan)))
    }
}
