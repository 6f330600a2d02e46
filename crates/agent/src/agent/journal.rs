//! The history on stdout. A thread of its own writes it, so that a full pipe stops nothing else.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use tokio::sync::{mpsc, oneshot};

use crate::text;

/// How many bytes may wait.
const BACKLOG: usize = 8 << 20;

pub struct Journal {
    lines: mpsc::UnboundedSender<String>,
    waiting_bytes: Arc<AtomicUsize>,
    drained: oneshot::Receiver<()>,
    is_dropping: bool,
}

impl Journal {
    pub fn open() -> io::Result<Self> {
        let (lines, mut waiting) = mpsc::unbounded_channel::<String>();
        let (ends, drained) = oneshot::channel();
        let waiting_bytes = Arc::new(AtomicUsize::new(0));
        let unwritten = waiting_bytes.clone();
        thread::Builder::new().spawn(move || {
            while let Some(lines) = waiting.blocking_recv() {
                // Whoever closed stdout does not want them.
                let _ = io::stdout().write_all(lines.as_bytes());
                unwritten.fetch_sub(lines.len(), Relaxed);
            }
            drop(ends);
        })?;
        Ok(Self {
            lines,
            waiting_bytes,
            drained,
            is_dropping: false,
        })
    }

    pub fn is_drained(&self) -> bool {
        self.waiting_bytes.load(Relaxed) == 0
    }

    pub fn write(&mut self, lines: String) {
        if lines.is_empty() {
            return;
        }
        let is_dropped = self.waiting_bytes.load(Relaxed) >= BACKLOG;
        if !is_dropped {
            self.waiting_bytes.fetch_add(lines.len(), Relaxed);
            let _ = self.lines.send(lines);
        } else if !self.is_dropping {
            text::log("nothing reads stdout, so events of the history are left out of it");
        }
        self.is_dropping = is_dropped;
    }

    pub async fn close(self) {
        drop(self.lines);
        let _ = self.drained.await;
    }
}
