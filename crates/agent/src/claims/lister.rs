//! Listing address spaces. A list outlasts the ADD that wanted it, so that a long one comes to its end.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use podlease_core::claims::Machine;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::registry::Registry;
use super::space::Space;

type Wish = (Rc<Space>, Duration, oneshot::Sender<Result<()>>);

pub struct Lister {
    sender: mpsc::UnboundedSender<Wish>,
    wishes: Mutex<mpsc::UnboundedReceiver<Wish>>,
}

impl Lister {
    pub fn new() -> Self {
        let (sender, wishes) = mpsc::unbounded_channel();
        let wishes = Mutex::new(wishes);
        Self { sender, wishes }
    }

    /// Has the space listed, unless a list has begun since the uptime `since`. Nobody need await that.
    pub fn list(
        &self,
        space: &Rc<Space>,
        since: Duration,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (done, outcome) = oneshot::channel();
        let _ = self.sender.send((space.clone(), since, done));
        async { outcome.await? }
    }

    /// Never returns.
    pub async fn run(&self, registry: &Registry<'_>, machine: &Machine) {
        let (mut wishes, mut lists) = (self.wishes.lock().await, FuturesUnordered::new());
        let list = async |(space, since, done): Wish| {
            let _ = done.send(space.list_since(registry, machine, since).await);
        };
        loop {
            tokio::select! {
                Some(wish) = wishes.recv() => lists.push(list(wish)),
                Some(()) = lists.next() => {}
            }
        }
    }
}
