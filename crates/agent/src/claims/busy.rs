//! The claims that this agent is changing just now. Only one task changes each, so that Whereabouts'
//! entries are written and removed in the same order as the claims.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tokio::sync::Notify;

#[derive(Default)]
pub struct Busy {
    names: RefCell<BTreeSet<String>>,
    released: Notify,
}

/// Dropping it lets the next task in.
pub struct Guard<'a> {
    busy: &'a Busy,
    name: String,
}

impl Busy {
    pub fn has(&self, name: &str) -> bool {
        self.names.borrow().contains(name)
    }

    pub async fn with(&self, name: String) -> Guard<'_> {
        while !self.names.borrow_mut().insert(name.clone()) {
            self.released.notified().await;
        }
        Guard { busy: self, name }
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.busy.names.borrow_mut().remove(&self.name);
        self.busy.released.notify_waiters();
    }
}
