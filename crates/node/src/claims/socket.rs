//! The plugin's end of the agent's socket.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};
use podlease_core::claims::{ClaimAnswer, MAX_MESSAGE, Message};

use crate::cni::os_reason;

pub const PATH: &str = "/run/podlease/agent.sock";

const RECONNECT_AFTER: Duration = Duration::from_millis(50);
/// Lets the agent say why it has no answer.
const LAST_WORD: Duration = Duration::from_millis(200);

/// A client that says nothing makes the agent look for tombstones. It never waits.
pub fn nudge() {
    let _ = connect();
}

pub fn has_listener() -> bool {
    connect().is_ok()
}

/// Only root can tell.
pub fn is_deserted() -> bool {
    connect().is_err_and(|error| error.kind() != ErrorKind::PermissionDenied)
}

/// `message` is given the time that is left once an agent has been reached.
pub fn ask(message: impl FnOnce(Duration) -> Message, deadline: Instant) -> ClaimAnswer {
    let left = || deadline.saturating_duration_since(Instant::now());
    let stream = loop {
        match connect() {
            Ok(stream) => break stream,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return ClaimAnswer::Barred(format!("only root may use {PATH}"));
            }
            Err(error) if left().is_zero() => {
                let cause = os_reason(&error);
                return ClaimAnswer::Unanswered(format!("no agent listens at {PATH}: {cause}"));
            }
            Err(_) => thread::sleep(RECONNECT_AFTER),
        }
    };
    let answer = converse(stream, &message(left()), left() + LAST_WORD).unwrap_or_else(|error| {
        ClaimAnswer::Unanswered(match error.kind() {
            ErrorKind::WouldBlock => format!("the agent at {PATH} did not answer in time"),
            _ => format!("the agent at {PATH} gave no answer: {}", os_reason(&error)),
        })
    });
    if matches!(answer, ClaimAnswer::Unanswered(_)) {
        // The caller may ask again.
        thread::sleep(RECONNECT_AFTER);
    }
    answer
}

/// Fails if the agent's queue is full, as it becomes when the agent hangs.
fn connect() -> io::Result<UnixStream> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let socket = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
    socket::connect(socket.as_raw_fd(), &UnixAddr::new(PATH)?)?;
    Ok(socket.into())
}

fn converse(mut stream: UnixStream, message: &Message, wait: Duration) -> io::Result<ClaimAnswer> {
    stream.set_nonblocking(false)?;
    stream.set_write_timeout(Some(wait))?;
    stream.set_read_timeout(Some(wait))?;
    let mut line = serde_json::to_string(message)? + "\n";
    stream.write_all(line.as_bytes())?;
    line.clear();
    BufReader::new(stream.take(MAX_MESSAGE)).read_line(&mut line)?;
    match serde_json::from_str(&line) {
        // It may be a later version's refusal, which must not pass for silence.
        Err(error) if line.ends_with('\n') => Ok(ClaimAnswer::Barred(format!(
            "the answer of the agent at {PATH} cannot be read: {error}"
        ))),
        answer => Ok(answer?),
    }
}
