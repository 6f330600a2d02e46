//! A child process whose output is read as it comes, and which is killed at its deadline.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use subprocess::{Communicator, Exec, ExitStatus, Job, Redirection};

/// How much of stderr is kept. It is the end that says why a program failed.
const MAX_STDERR: usize = 16 << 10;
/// The most bytes and the most time that one read of the pipes takes.
const CHUNK: usize = 32 << 10;
const TURN: Duration = Duration::from_millis(100);

pub struct Process {
    job: Job,
    pipes: Communicator,
    started: Instant,
    timeout: Duration,
    stdout: VecDeque<u8>,
    stderr: Vec<u8>,
}

pub struct Ending {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    pub stderr: String,
}

impl Process {
    pub fn start(command: Exec, input: Option<&[u8]>, timeout: Duration) -> io::Result<Self> {
        let command = match input {
            Some(input) => command.stdin(input.to_vec()),
            None => command.stdin(Redirection::Null),
        };
        let mut job = command
            .stdout(Redirection::Pipe)
            .stderr(Redirection::Pipe)
            .start()?;
        Ok(Self {
            pipes: job.communicate()?.limit_size(CHUNK).limit_time(TURN),
            job,
            started: Instant::now(),
            timeout,
            stdout: VecDeque::new(),
            stderr: Vec::new(),
        })
    }

    fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.started.elapsed())
    }

    /// Discards the rest of the output, and waits for the end.
    pub fn finish(mut self) -> io::Result<Ending> {
        let _ = io::copy(&mut self, &mut io::sink());
        Ok(Ending {
            status: self.job.wait_timeout(self.time_left())?,
            stderr: String::from_utf8_lossy(&self.stderr).into_owned(),
        })
    }
}

impl Read for Process {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.stdout.is_empty() {
            if self.time_left().is_zero() {
                return Err(ErrorKind::TimedOut.into());
            }
            let (had_ended, before) = (self.job.poll().is_some(), self.stderr.len());
            let read = self.pipes.read_to(&mut self.stdout, &mut self.stderr);
            let is_quiet = self.stdout.is_empty() && self.stderr.len() == before;
            self.stderr
                .drain(..self.stderr.len().saturating_sub(MAX_STDERR));
            match read {
                Err(error) if error.kind() != ErrorKind::TimedOut => return Err(error),
                // A credential helper may keep the pipes open long after kubectl has gone.
                _ if is_quiet && (read.is_ok() || had_ended) => break,
                _ => {}
            }
        }
        self.stdout.read(buffer)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The job then waits for the process.
        let _ = self.job.kill();
    }
}
