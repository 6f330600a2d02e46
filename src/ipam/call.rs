//! One call of the plugin: read the ledger, ask the rules, fetch what they need, apply their plan.
//!
//! The lock is held only to read and to apply. Whatever else is needed is fetched without it, and
//! the ledger is then read again.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::thread;
use std::time::{Duration, Instant};

use super::{Observer, Subject, refusal};
use crate::cni::{AttachmentId, Code, Error};
use crate::config::{Location, Settings};
use crate::facts::{FailureCause, HostPorts, Ledger, Observation, Time};
use crate::node::{self, View};
use crate::pool::Pool;
use crate::rules::{self, Answer, Need, Occasion, Plan};
use crate::store::{self, Applied, LastRefusal, Role, Stamp, Store, Task, Turn, Wanted};
use crate::{runtime, text};

/// How long an ADD waits for another's survey, before it makes its own.
const SURVEY_PATIENCE: Duration = Duration::from_secs(10);
/// A dead namespace has been seen at the far end of a link for up to 33 ms.
const LINGERING: Duration = Duration::from_millis(100);
/// For all the runs of `portmap` in one call.
const PORTS_PATIENCE: Duration = Duration::from_secs(15);

pub struct Call<'a> {
    location: &'a Location,
    settings: Settings,
    /// Whether `settings` are the config's, and so should be left for the commands to find.
    has_settings: bool,
    pool: &'a Pool,
    occasion: Occasion<'a>,
    pub netns: Option<&'a str>,
    requested: Vec<Option<IpAddr>>,
    /// The fingerprints of the surveys that stand for this call. Its own would have the first.
    surveys: Vec<u64>,
    began: Time,

    observer: Observer,
    observation: Observation,
    surveyed: Time,
    turn: Option<Turn>,
    has_waited: bool,
    needs_whole: bool,
    /// Without a stamp, each read begins a generation, and that says nothing of other programs.
    cannot_stamp: bool,
    /// A whole ledger that need not be read again while the store has this stamp.
    unchanged: Option<(Stamp, Ledger)>,
    ports_deadline: Option<Instant>,
    /// What went wrong outside the lock, to be counted under it.
    failure: Option<Error>,
    has_retried: bool,
    /// For stderr, which may block.
    messages: Vec<String>,
}

/// How a call's hold of the lock ends.
enum Step {
    Finished(Result<Plan, Error>),
    Fetch(Need, Ledger),
    AwaitSurvey,
    RemovePorts(Vec<AttachmentId>, Option<Turn>),
    Again,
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
        let fingerprints = |by_add: &[bool]| {
            let view = View::own();
            let fingerprint = |by_add| store::fingerprint(&(pool.spec(), &view, by_add));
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
            requested,
            surveys,
            began: node::now(),
            observer: Observer::default(),
            observation: Observation::default(),
            surveyed: Time::default(),
            turn: None,
            has_waited: false,
            needs_whole: false,
            cannot_stamp: false,
            unchanged: None,
            ports_deadline: None,
            failure: None,
            has_retried: false,
            messages: Vec::new(),
        }
    }

    /// For a DEL whose config has no valid settings.
    pub fn without_settings(mut self) -> Self {
        self.has_settings = false;
        self
    }

    pub fn open(&self) -> Result<Store, store::Error> {
        let mut store = Store::open(self.location, Role::Plugin, self.settings.lock_timeout)?;
        if self.has_settings {
            store.state.reclaim = Some(self.settings.reclaim);
            store.state.max_leases = self.settings.max_leases;
        }
        Ok(store)
    }

    /// Goes on from `store` until the plan is applied. Gives `None` if a STATUS finds the lock busy.
    pub fn run(mut self, mut store: Store) -> Result<Option<Plan>, Error> {
        let outcome = loop {
            let step = self
                .decide(&mut store)
                .unwrap_or_else(|error| Step::Finished(Err(error)));
            if let (Step::Finished(Err(error)), Occasion::Add(_)) = (&step, self.occasion) {
                store.count_failed_add(FailureCause::of(error.code));
            }
            let closed = store.close();
            self.messages
                .extend(closed.warning.filter(|it| !self.messages.contains(it)));
            match step {
                Step::Finished(outcome) => break outcome.map(Some),
                Step::Fetch(need, ledger) => {
                    self.failure = self.fetch(&need, ledger, closed.stamp).err()
                }
                Step::AwaitSurvey => self.await_survey(),
                Step::RemovePorts(owners, turn) => self.remove_ports(&owners, turn),
                Step::Again => {}
            }
            store = match (self.open(), self.occasion) {
                (Ok(store), _) => store,
                (Err(store::Error::Busy { .. }), Occasion::Status) => break Ok(None),
                (Err(error), _) => break Err(error.into()),
            };
        };
        self.turn = None;
        self.messages.iter().for_each(text::log);
        outcome
    }

    /// All that is done under the lock.
    fn decide(&mut self, store: &mut Store) -> Result<Step, Error> {
        if let Some(error) = self.failure.take().or_else(|| self.shared_refusal(store)) {
            return Err(error);
        }
        let (ledger, plan) = loop {
            let Some(ledger) = self.read(store)? else {
                return Ok(Step::AwaitSurvey);
            };
            let network = self.settings.for_rules(self.pool);
            let plan = rules::plan(&ledger, &self.observation, network, self.occasion);
            if plan.answer != Answer::Need(Need::WholeLedger) {
                break (ledger, plan);
            }
            (self.needs_whole, self.observation) = (true, Observation::default());
        };
        Ok(match plan.answer {
            Answer::Need(Need::Survey) if !self.may_survey_now() => Step::AwaitSurvey,
            Answer::Need(Need::RemovePorts(owners)) => {
                let turn = Turn::take(self.location, Task::RemovePorts, Duration::ZERO);
                if turn.is_some() {
                    store.note_removing_ports_of(
                        owners.iter().map(|it| it.container.clone()).collect(),
                    );
                }
                Step::RemovePorts(owners, turn)
            }
            Answer::Need(need) => Step::Fetch(need, ledger),
            _ => self.apply(store, &ledger, plan)?,
        })
    }

    fn wanted(&self) -> Option<Wanted<'_>> {
        (!self.surveys.is_empty()).then_some(Wanted {
            pool: self.pool,
            requested: &self.requested,
            reuse_delay: self.settings.reuse_delay,
            surveys: &self.surveys,
        })
    }

    /// `None` if the survey that another call is making may spare this one a whole read.
    fn read(&mut self, store: &mut Store) -> Result<Option<Ledger>, Error> {
        if !self.needs_whole {
            self.observation.caller = store.caller(false);
            let caller = &self.observation.caller;
            let part = match (self.occasion, self.wanted()) {
                (Occasion::Del(owner), _) => store.read_part_of(owner, caller),
                (Occasion::Add(it), Some(wanted)) => {
                    store.read_part(Some(&it.owner), wanted, caller)
                }
                (_, Some(wanted)) => store.read_part(None, wanted, caller),
                _ => None,
            };
            if part.is_some() {
                return Ok(part);
            }
            (self.needs_whole, self.observation) = (true, Observation::default());
        }
        let awaits_survey = self.wanted().is_some_and(|it| !store.is_surveyed(it));
        if awaits_survey && self.takes_turns() && Turn::is_taken(self.location, Task::Survey) {
            return Ok(None);
        }
        self.observation.caller = store.caller(true);
        let caller = &self.observation.caller;
        let entries = match (self.unchanged.take(), self.occasion) {
            (Some((stamp, ledger)), _) if store.is_in_step() && store.found() == Some(stamp) => {
                ledger.entries
            }
            (_, Occasion::Del(_)) => store.read_entries_anyhow(caller)?,
            _ => store.read_entries(caller)?,
        };
        let mut ledger = store.ledger(entries, self.wanted());
        ledger.generation.take_if(|_| self.cannot_stamp);
        Ok(Some(ledger))
    }

    /// STATUS must answer at once, and no call waits twice.
    fn takes_turns(&self) -> bool {
        self.turn.is_none() && !self.has_waited && !matches!(self.occasion, Occasion::Status)
    }

    fn may_survey_now(&mut self) -> bool {
        if self.takes_turns() {
            self.turn = Turn::take(self.location, Task::Survey, Duration::ZERO);
        }
        !self.takes_turns()
    }

    /// Starts afresh afterwards, since the other call may have left addresses plainly free.
    fn await_survey(&mut self) {
        self.turn = Turn::take(self.location, Task::Survey, SURVEY_PATIENCE);
        (self.has_waited, self.needs_whole) = (true, false);
        self.observation = Observation::default();
    }

    /// Describes what a refusal depends on, other than the store and the node.
    fn fingerprint(&self) -> u64 {
        let Settings {
            reclaim,
            max_leases,
            ..
        } = self.settings;
        store::fingerprint(&(&self.surveys, &self.requested, reclaim, max_leases))
    }

    /// The refusal of a like call whose survey began after this call did.
    fn shared_refusal(&self, store: &mut Store) -> Option<Error> {
        let (Occasion::Add(request), true) = (self.occasion, self.has_waited) else {
            return None;
        };
        let last = store.state.last_refusal.clone()?;
        let own = store.read_part(Some(&request.owner), self.wanted()?, &store.caller(false))?;
        let is_alike = last.call == self.fingerprint() && own.entries.is_empty();
        (is_alike && self.began < last.surveyed && last.surveyed <= node::now())
            .then_some(last.error)
    }

    fn fetch(
        &mut self,
        need: &Need,
        mut ledger: Ledger,
        stamp: Option<Stamp>,
    ) -> Result<(), Error> {
        self.cannot_stamp = stamp.is_none();
        ledger.generation.take_if(|_| self.cannot_stamp);
        let subject = Subject {
            location: self.location,
            ledger: &ledger,
            observation: &mut self.observation,
        };
        match need {
            Need::Paths => {
                self.observer.paths(&mut [subject]);
                // Paths alone free nothing, so a change that the stamp misses can do no harm.
                self.unchanged = stamp.map(|stamp| (stamp, ledger));
            }
            Need::Addresses => self.observer.addresses(subject, self.netns)?,
            Need::AwaitPorts => {
                self.turn = None;
                let turn = Turn::take(self.location, Task::RemovePorts, self.settings.lock_timeout);
                let msg = "timed out waiting for this container's old host ports to be removed";
                turn.ok_or_else(|| Error::new(Code::TryAgainLater, msg))?;
            }
            _ => {
                if *need == Need::PauseAndSurvey {
                    thread::sleep(LINGERING);
                }
                self.surveyed = node::now();
                self.observer.survey(&mut [subject], self.netns)?;
            }
        }
        Ok(())
    }

    fn remove_ports(&mut self, owners: &[AttachmentId], turn: Option<Turn>) {
        let deadline = *self
            .ports_deadline
            .get_or_insert_with(|| Instant::now() + PORTS_PATIENCE);
        turn.iter().for_each(Turn::share_with_children);
        for owner in owners {
            let removed = match turn {
                Some(_) => runtime::remove_host_ports(&self.location.network, owner, deadline),
                None => Err(anyhow::anyhow!("another call is removing host ports")),
            };
            let cached = self.observation.cache.entry(owner.clone()).or_default();
            cached.host_ports = match removed {
                Ok(()) => HostPorts::None,
                Err(error) => HostPorts::Stuck(format!("{error:#}")),
            };
        }
    }

    fn apply(&mut self, store: &mut Store, ledger: &Ledger, plan: Plan) -> Result<Step, Error> {
        let Applied {
            failed,
            first_failure,
            reclaimed,
        } = store.apply(&plan);
        if let Some(&survey) = self.surveys.first().filter(|_| plan.settles_survey) {
            store.note_survey(survey, &plan);
        }
        if let Occasion::Add(_) = self.occasion {
            store.note_pool(self.pool.spec());
        }
        self.messages.extend(
            reclaimed
                .iter()
                .map(|event| refusal::reclaimed(event, &plan)),
        );
        self.messages.extend(refusal::kept_for_ports(&plan));

        let is_lost = |addresses: &[IpAddr]| {
            !failed.is_disjoint(&BTreeSet::from_iter(addresses.iter().copied()))
        };
        match (&plan.answer, first_failure) {
            // One stale lease that cannot be removed must not cost the ADD the others' addresses.
            (Answer::Leased(it), Some(_))
                if is_lost(it) && !reclaimed.is_empty() && !self.has_retried =>
            {
                self.has_retried = true;
                return Ok(Step::Again);
            }
            (Answer::Leased(it), Some(error)) if is_lost(it) => return Err(error.into()),
            (Answer::Leased(_), _) => store.check_still_locked()?,
            (Answer::Refused(why), _) => {
                let is_surveyed = self.observation.survey.is_some();
                let error =
                    refusal::error(why, &self.location.network, self.pool, &plan, is_surveyed);
                if let Occasion::Add(request) = self.occasion
                    && plan.settles_survey
                    && rules::attachment_of(&ledger.entries, &request.owner).is_none()
                {
                    store.state.last_refusal = Some(LastRefusal {
                        call: self.fingerprint(),
                        surveyed: self.surveyed,
                        error: error.clone(),
                    });
                }
                return Err(error);
            }
            (_, Some(error)) => return Err(error.into()),
            _ => {}
        }
        Ok(Step::Finished(Ok(plan)))
    }
}
