//! The history on stdout. A thread of its own writes it, so that a full pipe stops nothing else.

use std::io::{self, Write};
use std::thread;

use tokio::sync::{mpsc, oneshot};

use crate::text;

/// How many looks' lines may wait.
const BACKLOG: usize = 64;

pub struct Journal {
    lines: mpsc::Sender<String>,
    drained: oneshot::Receiver<()>,
    is_dropping: bool,
}

impl Journal {
    pub fn open() -> io::Result<Self> {
        let (lines, mut waiting) = mpsc::channel::<String>(BACKLOG);
        let (ends, drained) = oneshot::channel();
        thread::Builder::new().spawn(move || {
            while let Some(lines) = waiting.blocking_recv() {
                // Whoever closed stdout does not want them.
                let _ = io::stdout().write_all(lines.as_bytes());
            }
            drop(ends);
        })?;
        Ok(Self {
            lines,
            drained,
            is_dropping: false,
        })
    }

    pub fn write(&mut self, lines: String) {
        if lines.is_empty() {
            return;
        }
        let is_dropped = self.lines.try_send(lines).is_err();
        if is_dropped && !self.is_dropping {
            text::log("nothing reads stdout, so events of the history are left out of it");
        }
        self.is_dropping = is_dropped;
    }

    pub async fn close(self) {
        drop(self.lines);
        let _ = self.drained.await;
    }
}
