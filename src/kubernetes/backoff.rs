//! How long to leave the API server alone after a failure.

use std::time::Duration;

use super::Refusal;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// The most that a `Retry-After` is believed. A deleted Node goes unnoticed for this long.
const LONGEST_REQUESTED: Duration = Duration::from_secs(300);

/// A delay that doubles with each failure.
#[derive(Clone, Copy)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn starting_at(next: Duration) -> Self {
        let longest = LONGEST_BACKOFF;
        Self { next, longest }
    }

    pub fn up_to(self, longest: Duration) -> Self {
        Self { longest, ..self }
    }

    pub async fn wait_after(&mut self, error: &anyhow::Error) {
        tokio::time::sleep(jittered(self.delay(Refusal::pause_asked_by(error)))).await;
    }

    fn delay(&mut self, asked: Option<Duration>) -> Duration {
        let delay = self.next;
        self.next = self.longest.min(delay * 2);
        delay.max(asked.unwrap_or_default().min(LONGEST_REQUESTED))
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
        let delays = [(); 8].map(|()| backoff.delay(None).as_secs());
        assert_eq!(delays, [1, 2, 4, 8, 16, 32, 60, 60]);
    }

    #[test]
    fn retry_after_lengthens_a_delay_within_reason() {
        for (asked, waited) in [(0, 2), (90, 90), (u64::MAX, 300)] {
            let asked = Some(Duration::from_secs(asked));
            let mut backoff = Backoff::starting_at(Duration::from_secs(2));
            assert_eq!(backoff.delay(asked).as_secs(), waited);
        }
    }
}
