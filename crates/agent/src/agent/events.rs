//! Events on the Node. What cannot be sent yet is added up, and goes as one.

use std::cell::RefCell;
use std::time::Duration;

use http::StatusCode;
use k8s_openapi::api::core::v1::Event;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{self, Instant};

use super::PROGRAM;
use crate::daemon::ChangeLog;
use crate::facts::Reclaims;
use crate::facts::Time;
use crate::kubernetes::{Api, Backoff, Rejection};
use crate::report::{Condition, ConditionStatus};
use crate::{kernel, text};

/// Of each kind, so many go at once, and then one in each period.
const BURST: u32 = 10;
const PERIOD: Duration = Duration::from_secs(300);

pub struct Events {
    node_name: String,
    reclaims: Pending<Reclaims>,
    change: Pending<(Condition, Time)>,
}

struct Pending<T> {
    value: RefCell<Option<T>>,
    arrived: Notify,
}

impl<T> Pending<T> {
    fn new() -> Self {
        Self {
            value: RefCell::new(None),
            arrived: Notify::new(),
        }
    }

    fn update(&self, update: impl FnOnce(Option<T>) -> T) {
        self.value.replace(Some(update(self.value.take())));
        self.arrived.notify_one();
    }

    /// Sends what arrives, for ever, as the event that `describe` makes of it.
    async fn post(&self, api: &Api, describe: impl Fn(T) -> Event) {
        let mut allowance = Allowance(Instant::now());
        loop {
            time::sleep_until(allowance.next()).await;
            let Some(value) = self.value.take() else {
                self.arrived.notified().await;
                continue;
            };
            allowance.spend(Instant::now());
            deliver(api, &describe(value)).await;
        }
    }
}

/// A token bucket, kept as the time from which a whole burst is allowed again.
struct Allowance(Instant);

impl Allowance {
    fn next(&self) -> Instant {
        self.0
            .checked_sub(PERIOD * (BURST - 1))
            .unwrap_or_else(Instant::now)
    }

    fn spend(&mut self, now: Instant) {
        self.0 = self.0.max(now) + PERIOD;
    }
}

impl Events {
    pub fn new(node_name: &str) -> Self {
        Self {
            node_name: node_name.to_owned(),
            reclaims: Pending::new(),
            change: Pending::new(),
        }
    }

    pub fn reclaimed(&self, more: Reclaims) {
        self.reclaims
            .update(|earlier| earlier.unwrap_or_default().and(more));
    }

    pub fn condition_changed(&self, condition: &Condition) {
        self.change.update(|_| (condition.clone(), kernel::now()));
    }

    /// Never returns.
    pub async fn post(&self, api: &Api) {
        let of_reclaims =
            |it: Reclaims| self.event("Normal", "LeasesReclaimed", &it.to_string(), it.latest);
        let of_change = |(it, time): (Condition, Time)| {
            let kind = if it.status == ConditionStatus::False {
                "Normal"
            } else {
                "Warning"
            };
            self.event(kind, &it.reason, &it.message, time)
        };
        tokio::join!(
            self.reclaims.post(api, of_reclaims),
            self.change.post(api, of_change)
        );
    }

    /// Its name follows from what it says, so that neither a retry nor a restart says it twice.
    /// kube's `Recorder` would name it for the present time, and drop the message of a repeated reason.
    fn event(&self, kind: &str, reason: &str, message: &str, time: Time) -> Event {
        let node = &self.node_name;
        let stem = text::clip(node, 200).trim_end_matches(['.', '-']);
        let name = format!("{stem}.{}.{:x}", reason.to_lowercase(), time.millis());
        let time = text::time::rfc3339_seconds(time);
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": "default"},
            // The kubelet too gives the name as the uid, and `kubectl describe` looks for that.
            "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": node},
            "type": kind,
            "reason": reason,
            "message": message,
            "source": {"component": PROGRAM, "host": node},
            "reportingComponent": PROGRAM,
            "reportingInstance": node,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        serde_json::from_value(event).expect("the fields are those of an Event")
    }
}

/// Tries until the server has it, or will never take it.
async fn deliver(api: &Api, event: &Event) {
    let mut backoff = Backoff::for_writing();
    let mut log = ChangeLog::default();
    while let Err(error) = api.create_event(event).await {
        let code = Rejection::code_of(&error);
        if code == Some(StatusCode::CONFLICT) {
            return;
        }
        log.note(format!("cannot create an event: {error:#}"));
        if matches!(
            code,
            Some(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY)
        ) {
            return;
        }
        backoff.wait_after(&error).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_then_one_in_each_period() {
        let start = Instant::now() + PERIOD * BURST;
        let (mut allowance, mut now) = (Allowance(start), start);
        let times = [(); 13].map(|()| {
            now = now.max(allowance.next());
            allowance.spend(now);
            (now - start).as_secs()
        });
        assert_eq!(times, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 300, 600, 900]);
    }
}
