//! A child process whose output is read as it comes, and which is killed at its deadline.
//!
//! The threads that serve its pipes are never joined: a credential helper that kubectl started may
//! keep those open long after kubectl has gone.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How much of stderr is kept. It is the end that says why a program failed.
const MAX_STDERR: usize = 16 << 10;
/// How long stderr may stay open after the process has ended.
const STDERR_GRACE: Duration = Duration::from_secs(1);

pub struct Process {
    child: Child,
    started: Instant,
    timeout: Duration,
    chunks: Receiver<Vec<u8>>,
    chunk: Cursor<Vec<u8>>,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    stderr_open: Receiver<()>,
}

pub struct Ending {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    pub stderr: String,
}

impl Process {
    pub fn start(
        command: &mut Command,
        input: Option<&[u8]>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let stdin = input.map_or_else(Stdio::null, |_| Stdio::piped());
        let command = command.stdin(stdin).stdout(Stdio::piped());
        let (chunk_sender, chunks) = mpsc::sync_channel(2);
        let (stderr_guard, stderr_open) = mpsc::channel();
        let mut process = Self {
            child: command.stderr(Stdio::piped()).spawn()?,
            started: Instant::now(),
            timeout,
            chunks,
            chunk: Cursor::default(),
            stderr: Arc::default(),
            stderr_open,
        };
        let kept = Arc::clone(&process.stderr);
        pump(process.child.stdout.take(), move |bytes| {
            chunk_sender.send(bytes.to_vec()).is_ok()
        })?;
        pump(process.child.stderr.take(), move |bytes| {
            let _open = &stderr_guard;
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            kept.extend(bytes);
            let excess = kept.len().saturating_sub(MAX_STDERR);
            kept.drain(..excess);
            true
        })?;
        if let (Some(mut pipe), Some(input)) = (process.child.stdin.take(), input) {
            let input = input.to_vec();
            // A process that stops reading has failed, and its exit status will say so.
            thread::Builder::new().spawn(move || pipe.write_all(&input))?;
        }
        Ok(process)
    }

    fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.started.elapsed())
    }

    /// Discards the rest of the output, and waits for the end.
    pub fn finish(mut self) -> io::Result<Ending> {
        let mut pause = Duration::from_micros(100);
        let status = loop {
            self.chunks.try_iter().take(1024).for_each(drop);
            match self.child.try_wait()? {
                None if !self.time_left().is_zero() => thread::sleep(pause),
                status => break status,
            }
            pause = (pause * 2).min(Duration::from_millis(10));
        };
        if status.is_some() {
            let _ = self.stderr_open.recv_timeout(STDERR_GRACE);
        }
        let mut stderr = self.stderr.lock().unwrap_or_else(PoisonError::into_inner);
        let stderr = String::from_utf8_lossy(stderr.make_contiguous()).into_owned();
        Ok(Ending { status, stderr })
    }
}

impl Read for Process {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() >= self.chunk.get_ref().len() as u64 {
            let left = self.time_left();
            match self.chunks.recv_timeout(left) {
                Ok(chunk) if !left.is_zero() => self.chunk = Cursor::new(chunk),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                _ => return Err(io::ErrorKind::TimedOut.into()),
            }
        }
        self.chunk.read(buffer)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Neither can fail in a way that leaves anything to do.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Hands what comes from `pipe` to `take`, until one of them has had enough.
fn pump(
    pipe: Option<impl Read + Send + 'static>,
    mut take: impl FnMut(&[u8]) -> bool + Send + 'static,
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    thread::Builder::new().spawn(move || {
        let mut buffer = [0; 32 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Ok(length @ 1..) if take(&buffer[..length]) => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    })?;
    Ok(())
}
