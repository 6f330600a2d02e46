//! The notes of a network that has no lease directory, and so no lock to take.

use super::notes::{self, Notes};
use super::{Error, Event, Role, State};
use crate::config::Location;
use crate::pool::PoolSpec;

pub struct Remains {
    location: Location,
    notes: Notes,
}

impl Remains {
    pub fn of(location: &Location) -> Self {
        Self {
            location: location.clone(),
            notes: Notes::open(location, Role::Reader),
        }
    }

    pub fn state(&self) -> State {
        self.notes.read_state().unwrap_or_default()
    }

    pub fn last_pool(&self) -> Option<PoolSpec> {
        self.notes.read_pool()
    }

    pub fn history(&self) -> Result<Vec<Event>, Error> {
        let failed = |cause| Error::io("read", notes::path_of(&self.location), cause);
        self.notes.history().map_err(failed)
    }
}
