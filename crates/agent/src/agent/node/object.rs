//! The agent's part of a Node, and the patches that bring it up to date. The Node itself says since
//! when a condition has held, so a restart of the agent forgets nothing.

use std::time::{Duration, SystemTime};

use kube::api::Patch;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::kubernetes::{Metadata, NodeView, jittered};
use crate::report::{Condition, ConditionStatus};
use crate::text::time;

const CONDITION: &str = "PodAddressesUnavailable";
const TAINT: &str = "podlease/pod-addresses-unavailable";

const HEARTBEAT: Duration = Duration::from_secs(300);
/// Two minutes, and the second that a Node's times are rounded down by.
const TAINT_AFTER: Duration = Duration::from_secs(121);

#[derive(Deserialize)]
pub struct Node {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
struct Spec {
    /// Whole, since a patch must repeat the others'.
    taints: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    conditions: Option<Vec<Shown>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    r#type: String,
    #[serde(flatten)]
    condition: Condition,
    last_heartbeat_time: Option<String>,
    last_transition_time: Option<String>,
}

impl NodeView for Node {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

impl Node {
    fn shown(&self) -> Option<&Shown> {
        let mut all = self.status.conditions.iter().flatten();
        all.find(|it| it.r#type == CONDITION)
    }

    pub fn condition(&self) -> Option<&Condition> {
        self.shown().map(|it| &it.condition)
    }

    pub fn is_tainted(&self) -> bool {
        self.spec.taints.iter().flatten().any(is_own)
    }

    pub fn own_part(&self) -> (Option<Condition>, bool) {
        (self.condition().cloned(), self.is_tainted())
    }

    /// A strategic merge goes by each condition's type, and so leaves the kubelet's alone.
    pub fn condition_patch(
        &self,
        wanted: Option<&Condition>,
        now: SystemTime,
    ) -> Option<Patch<Value>> {
        let entry = match wanted {
            None => self
                .shown()
                .map(|_| json!({"type": CONDITION, "$patch": "delete"}))?,
            Some(_) if self.condition() == wanted && self.heartbeat_in(now) > Duration::ZERO => {
                return None;
            }
            Some(wanted) => {
                let now = time::rfc3339_seconds(now);
                let lasting = self
                    .shown()
                    .filter(|it| it.condition.status == wanted.status);
                let since = lasting.and_then(|it| it.last_transition_time.as_ref());
                json!({
                    "type": CONDITION,
                    "status": wanted.status,
                    "reason": wanted.reason,
                    "message": wanted.message,
                    "lastHeartbeatTime": now,
                    "lastTransitionTime": since.unwrap_or(&now),
                })
            }
        };
        Some(Patch::Strategic(json!({"status": {"conditions": [entry]}})))
    }

    /// `cause` is the condition, if it may lead to a taint. Taints can only be replaced as a whole,
    /// so the patch holds only for this version of the Node.
    pub fn taint_patch(&self, cause: Option<&Condition>, now: SystemTime) -> Option<Patch<Value>> {
        let is_wanted = cause.is_some_and(|it| it.status == ConditionStatus::True)
            && (self.is_tainted() || self.taint_in(now) == Some(Duration::ZERO));
        if is_wanted == self.is_tainted() {
            return None;
        }
        let mut taints = self.spec.taints.clone().unwrap_or_default();
        taints.retain(|it| !is_own(it));
        taints.extend(is_wanted.then(|| json!({"key": TAINT, "effect": "NoSchedule"})));
        Some(Patch::Merge(json!({
            "metadata": {"resourceVersion": self.metadata.version},
            "spec": {"taints": taints},
        })))
    }

    /// How long it is until the clock alone calls for a patch.
    pub fn next_patch_in(&self, wanted: &Condition, may_taint: bool, now: SystemTime) -> Duration {
        let awaits_taint =
            may_taint && wanted.status == ConditionStatus::True && !self.is_tainted();
        let taint = self.taint_in(now).filter(|_| awaits_taint);
        let heartbeat = jittered(self.heartbeat_in(now));
        // Or else a server that drops the patch would get it again at once.
        taint
            .unwrap_or(heartbeat)
            .min(heartbeat)
            .max(Duration::from_secs(1))
    }

    fn heartbeat_in(&self, now: SystemTime) -> Duration {
        // One from the future would otherwise stand until the clock had caught up.
        let age = self
            .shown()
            .and_then(|it| age(&it.last_heartbeat_time, now));
        HEARTBEAT.saturating_sub(age.unwrap_or(HEARTBEAT))
    }

    fn taint_in(&self, now: SystemTime) -> Option<Duration> {
        let shown = self
            .shown()
            .filter(|it| it.condition.status == ConditionStatus::True)?;
        Some(TAINT_AFTER.saturating_sub(age(&shown.last_transition_time, now)?))
    }
}

fn is_own(taint: &Value) -> bool {
    taint["key"] == TAINT
}

fn age(since: &Option<String>, now: SystemTime) -> Option<Duration> {
    now.duration_since(time::parse_rfc3339(since.as_ref()?)?)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Shortage;

    const NOON: &str = "2030-01-01T12:00:00Z";

    fn after(seconds: u64) -> SystemTime {
        time::parse_rfc3339(NOON).unwrap() + Duration::from_secs(seconds)
    }

    fn short() -> Condition {
        Condition::unavailable(&Shortage::invalid_config("x".into()))
    }

    /// One that has shown [`short`] since noon.
    fn node(taints: Value) -> Node {
        let mut own = json!(short());
        own["type"] = CONDITION.into();
        (own["lastHeartbeatTime"], own["lastTransitionTime"]) = (NOON.into(), NOON.into());
        let conditions = json!([{"type": "Ready", "status": "True"}, own]);
        let node = json!({
            "metadata": {"name": "me", "resourceVersion": "7"},
            "spec": {"taints": taints},
            "status": {"conditions": conditions},
        });
        serde_json::from_value(node).unwrap()
    }

    fn body(patch: Option<Patch<Value>>) -> Value {
        match patch {
            Some(Patch::Merge(body) | Patch::Strategic(body)) => body,
            _ => Value::Null,
        }
    }

    #[test]
    fn a_heartbeat_is_slow_and_keeps_the_time_of_the_change() {
        let patch = |wanted: &Condition, seconds| {
            let patch = node(Value::Null).condition_patch(Some(wanted), after(seconds));
            body(patch)["status"]["conditions"][0]["lastTransitionTime"].clone()
        };
        assert_eq!(patch(&short(), 299), Value::Null);
        assert_eq!(patch(&short(), 300), NOON);
        assert_eq!(
            patch(&Condition::available("pods"), 5),
            "2030-01-01T12:00:05Z"
        );
    }

    #[test]
    fn the_taint_comes_after_two_minutes_and_leaves_the_others_as_they_are() {
        let other = json!({"key": "k", "effect": "NoExecute", "timeAdded": NOON});
        let both = json!([other, {"key": TAINT, "effect": "NoSchedule"}]);
        let untainted = node(json!([other]));
        assert_eq!(
            body(untainted.taint_patch(Some(&short()), after(120))),
            Value::Null
        );
        assert_eq!(
            untainted
                .next_patch_in(&short(), true, after(100))
                .as_secs(),
            21
        );
        assert!(
            untainted
                .next_patch_in(&short(), false, after(100))
                .as_secs()
                >= 200
        );
        assert_eq!(
            body(untainted.taint_patch(Some(&short()), after(121))),
            json!({"metadata": {"resourceVersion": "7"}, "spec": {"taints": both}})
        );

        let tainted = node(both);
        assert_eq!(
            body(tainted.taint_patch(Some(&short()), after(0))),
            Value::Null
        );
        for cause in [None, Some(&Condition::look_failed("it hung"))] {
            let patch = body(tainted.taint_patch(cause, after(500)));
            assert_eq!(patch["spec"]["taints"], json!([other]));
        }
    }
}
