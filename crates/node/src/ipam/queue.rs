//! The queue for surveys, by which one caller's survey serves the whole burst that waits for it.

use std::time::Duration;

use crate::cni::Error;
use crate::config::Location;
use crate::facts::Time;
use crate::kernel;
use crate::store::{LastRefusal, Store, Task, Turn};

/// How long a call waits for others' surveys, before it makes its own.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Queue<'a> {
    location: &'a Location,
    turn: Option<Turn>,
    /// No call waits twice, and STATUS not at all.
    may_wait: bool,
    /// When the call began to wait.
    waited: Option<Time>,
    /// When its own last survey began.
    surveyed: Time,
}

impl<'a> Queue<'a> {
    pub fn new(location: &'a Location, may_wait: bool) -> Self {
        Self {
            location,
            turn: None,
            may_wait,
            waited: None,
            surveyed: Time::default(),
        }
    }

    /// Whether another call is surveying, and this one should wait for that.
    pub fn is_busy(&self) -> bool {
        self.may_wait && Turn::is_taken(self.location, Task::Survey)
    }

    /// Tells whether the call may survey now.
    pub fn try_turn(&mut self) -> bool {
        if self.may_wait {
            self.turn = Turn::take(self.location, Task::Survey, Duration::ZERO);
            self.may_wait = self.turn.is_none();
        }
        !self.may_wait
    }

    pub fn wait(&mut self) {
        (self.may_wait, self.waited) = (false, Some(kernel::now()));
        self.turn = Turn::take(self.location, Task::Survey, PATIENCE);
    }

    pub fn begin_survey(&mut self) {
        self.surveyed = kernel::now();
    }

    pub fn leave(&mut self) {
        self.turn = None;
    }

    /// `call` is a fingerprint of all that the refusal depends on, other than the store and the node.
    pub fn share_refusal(&self, store: &mut Store, call: u64, error: Error) {
        let surveyed = self.surveyed;
        store.state.last_refusal = Some(LastRefusal {
            call,
            surveyed,
            error,
        });
    }

    /// The refusal of a like call, if its survey began while this one waited.
    pub fn shared_refusal(&self, store: &Store, call: u64) -> Option<Error> {
        let (waited, last) = self.waited.zip(store.state.last_refusal.as_ref())?;
        let is_recent = waited < last.surveyed && last.surveyed <= kernel::now();
        (is_recent && store.is_in_step() && last.call == call).then(|| last.error.clone())
    }
}
