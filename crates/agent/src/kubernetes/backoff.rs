//! How long to leave the API server alone after a failure.

use std::time::Duration;

use http::StatusCode;

use super::Rejection;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// The most that a `Retry-After` is believed. A deleted Node goes unnoticed for this long.
const LONGEST_REQUESTED: Duration = Duration::from_secs(300);

/// How often one page is asked for while the server is throttling. Starting the whole list again
/// instead would add to its load, and might never finish.
const PAGE_ATTEMPTS: usize = 5;

/// A delay that doubles with each failure.
#[derive(Clone, Copy)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
    longest_if_denied: Duration,
}

impl Backoff {
    pub fn starting_at(next: Duration) -> Self {
        Self {
            next,
            longest: LONGEST_BACKOFF,
            longest_if_denied: LONGEST_BACKOFF,
        }
    }

    /// For a write, which should follow an outage closely, but may have been left out of the role.
    pub fn for_writing() -> Self {
        Self {
            next: Duration::from_secs(1),
            longest: Duration::from_secs(15),
            longest_if_denied: Duration::from_secs(600),
        }
    }

    /// For what a pod is waiting for.
    pub fn for_claims() -> Self {
        Self {
            next: Duration::from_millis(100),
            longest: Duration::from_secs(5),
            longest_if_denied: LONGEST_BACKOFF,
        }
    }

    pub async fn wait_after(&mut self, error: &anyhow::Error) {
        // A resource whose CRD is not installed is not found.
        let is_denied = matches!(
            Rejection::code_of(error),
            Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
        );
        let delay = self.delay(is_denied, Rejection::pause_asked_by(error));
        tokio::time::sleep(jittered(delay)).await;
    }

    fn delay(&mut self, is_denied: bool, asked: Option<Duration>) -> Duration {
        let longest = if is_denied {
            self.longest_if_denied
        } else {
            self.longest
        };
        let delay = self.next.min(longest);
        self.next = delay * 2;
        delay.max(asked.unwrap_or_default().min(LONGEST_REQUESTED))
    }
}

/// Asks for one page of a list.
pub(super) async fn patiently<T>(ask: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let mut backoff = Backoff::starting_at(Duration::from_millis(250));
    for _ in 1..PAGE_ATTEMPTS {
        match ask().await {
            Err(error) if Rejection::pause_asked_by(&error).is_some() => {
                backoff.wait_after(&error).await
            }
            answer => return answer,
        }
    }
    ask().await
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
        let delays = [(); 8].map(|()| backoff.delay(false, None).as_secs());
        assert_eq!(delays, [1, 2, 4, 8, 16, 32, 60, 60]);
    }

    #[test]
    fn a_write_is_tried_seldom_only_while_it_is_denied() {
        let mut backoff = Backoff::for_writing();
        let delays = [(); 12].map(|()| backoff.delay(true, None).as_secs());
        assert_eq!(
            (delays[11], backoff.delay(false, None).as_secs()),
            (600, 15)
        );
    }

    #[test]
    fn retry_after_lengthens_a_delay_within_reason() {
        for (asked, waited) in [(0, 2), (90, 90), (u64::MAX, 300)] {
            let asked = Some(Duration::from_secs(asked));
            let mut backoff = Backoff::starting_at(Duration::from_secs(2));
            assert_eq!(backoff.delay(false, asked).as_secs(), waited);
        }
    }
}
