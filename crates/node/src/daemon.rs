//! What a command needs in order to repeat for ever as a container's first process.

use std::time::Duration;
use std::{io, process, thread};

use nix::sys::signal::{SigSet, Signal};

use crate::text;

/// Parses the value of `--interval`.
pub fn parse_interval(text: &str) -> Result<Duration, String> {
    let interval = text::duration::parse(text).map_err(|error| error.to_string())?;
    if (Duration::from_millis(10)..=Duration::from_secs(86_400)).contains(&interval) {
        Ok(interval)
    } else {
        Err("must be between 10ms and 24h".to_owned())
    }
}

/// Makes SIGTERM and SIGINT end the process with `status`. The kernel gives pid 1 no default
/// action for them, so without this a pod would sit out its grace period. Call it before any
/// other thread starts.
pub fn exit_on_termination(status: i32) -> io::Result<()> {
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT]);
    signals.thread_block()?;
    thread::Builder::new().spawn(move || {
        let _ = signals.wait();
        process::exit(status)
    })?;
    Ok(())
}

/// A log that stays quiet for as long as there is nothing new to say.
#[derive(Default)]
pub struct ChangeLog {
    last: String,
}

impl ChangeLog {
    pub fn note(&mut self, message: String) {
        if message != self.last {
            text::log(&message);
            self.last = message;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_from_10_ms_to_a_day() {
        let accepted = ["9ms", "10ms", "24h", "24h 1ms"].map(|text| parse_interval(text).is_ok());
        assert_eq!(accepted, [false, true, true, false]);
    }
}
