//! How long to leave the API server alone after a failure.

use std::thread;
use std::time::Duration;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// The most that a `Retry-After` is believed. A deleted Node goes unnoticed for this long.
const LONGEST_REQUESTED: Duration = Duration::from_secs(300);

/// The server asked for a pause, with status 429 or a `Retry-After` header.
#[derive(Debug, thiserror::Error)]
#[error("asked to slow down")]
pub struct Throttled {
    pub retry_after: Duration,
}

/// A delay that doubles with each failure.
#[derive(Clone, Copy)]
pub struct Backoff {
    next: Duration,
}

impl Backoff {
    pub fn starting_at(next: Duration) -> Self {
        Self { next }
    }

    pub fn wait_after(&mut self, error: &anyhow::Error) {
        thread::sleep(jittered(self.delay_after(error)));
    }

    fn delay_after(&mut self, error: &anyhow::Error) -> Duration {
        let delay = self.next;
        self.next = LONGEST_BACKOFF.min(delay * 2);
        match error.downcast_ref::<Throttled>() {
            Some(throttled) => delay.max(throttled.retry_after.min(LONGEST_REQUESTED)),
            None => delay,
        }
    }
}

/// Adds up to a quarter, so that nodes which started or failed together drift apart.
pub fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_minute() {
        let mut backoff = Backoff::starting_at(Duration::from_secs(1));
        let error = anyhow::anyhow!("refused");
        let delays = [(); 8].map(|()| backoff.delay_after(&error).as_secs());
        assert_eq!(delays, [1, 2, 4, 8, 16, 32, 60, 60]);
    }

    #[test]
    fn retry_after_lengthens_a_delay_within_reason() {
        for (asked, waited) in [(0, 2), (90, 90), (u64::MAX, 300)] {
            let retry_after = Duration::from_secs(asked);
            let error = anyhow::Error::new(Throttled { retry_after }).context("listing");
            let mut backoff = Backoff::starting_at(Duration::from_secs(2));
            assert_eq!(backoff.delay_after(&error).as_secs(), waited);
        }
    }
}
