//! The agent's part of a Node, and the patches that bring it up to date. The Node itself says since
//! when a condition has held, so a restart of the agent forgets nothing.

use std::time::{Duration, SystemTime};

use kube::api::Patch;
use podlease_audit::node::{CONDITION, Node, TAINT};
use serde_json::{Value, json};

use crate::kubernetes::jittered;
use crate::report::{Condition, ConditionStatus};
use crate::text::time;

const HEARTBEAT: Duration = Duration::from_secs(300);
/// Two minutes, and the second that a Node's times are rounded down by.
const TAINT_AFTER: Duration = Duration::from_secs(121);

pub fn shown_condition(node: &Node) -> Option<Condition> {
    let shown = node.address_condition()?;
    Some(Condition {
        status: match shown.status.as_str() {
            "True" => ConditionStatus::True,
            "False" => ConditionStatus::False,
            _ => ConditionStatus::Unknown,
        },
        reason: shown.reason.clone(),
        message: shown.message.clone(),
    })
}

pub fn own_part(node: &Node) -> (Option<Condition>, bool) {
    (shown_condition(node), node.is_tainted())
}

/// A strategic merge goes by each condition's type, and so leaves the kubelet's alone.
pub fn condition_patch(
    node: &Node,
    wanted: Option<&Condition>,
    now: SystemTime,
) -> Option<Patch<Value>> {
    let shown = shown_condition(node);
    let entry = match wanted {
        None => shown.map(|_| json!({"type": CONDITION, "$patch": "delete"}))?,
        Some(_) if shown.as_ref() == wanted && !heartbeat_in(node, now).is_zero() => return None,
        Some(wanted) => {
            let is_lasting = shown.is_some_and(|shown| shown.status == wanted.status);
            let since = node
                .address_condition()
                .and_then(|shown| shown.last_transition_time)
                .filter(|_| is_lasting);
            json!({
                "type": CONDITION,
                "status": wanted.status,
                "reason": wanted.reason,
                "message": wanted.message,
                "lastHeartbeatTime": time::rfc3339_seconds(now),
                "lastTransitionTime": time::rfc3339_seconds(since.map_or(now, SystemTime::from)),
            })
        }
    };
    Some(Patch::Strategic(json!({"status": {"conditions": [entry]}})))
}

/// `cause` is the condition, if it may lead to a taint. Taints can only be replaced as a whole,
/// so the patch holds only for this version of the Node.
pub fn taint_patch(
    node: &Node,
    cause: Option<&Condition>,
    now: SystemTime,
) -> Option<Patch<Value>> {
    let is_wanted = cause.is_some_and(|cause| cause.status == ConditionStatus::True)
        && (node.is_tainted() || taint_in(node, now) == Some(Duration::ZERO));
    if is_wanted == node.is_tainted() {
        return None;
    }
    let own = json!({"key": TAINT, "effect": "NoSchedule"});
    let others = node.taints().filter(|taint| taint["key"] != TAINT);
    let taints = Vec::from_iter(others.chain(is_wanted.then_some(&own)));
    Some(Patch::Merge(json!({
        "metadata": {"resourceVersion": node.metadata.resource_version},
        "spec": {"taints": taints},
    })))
}

/// How long it is until the clock alone calls for a patch.
pub fn next_patch_in(
    node: &Node,
    wanted: &Condition,
    may_taint: bool,
    now: SystemTime,
) -> Duration {
    let awaits_taint = may_taint && wanted.status == ConditionStatus::True && !node.is_tainted();
    let taint = taint_in(node, now).filter(|_| awaits_taint);
    let heartbeat = jittered(heartbeat_in(node, now));
    // With no least wait, a server that drops the patch would get it again at once.
    taint
        .unwrap_or(heartbeat)
        .min(heartbeat)
        .max(Duration::from_secs(1))
}

fn heartbeat_in(node: &Node, now: SystemTime) -> Duration {
    // A heartbeat from the future counts as due, or it would stand until the clock had caught up.
    let age = node
        .address_condition()
        .and_then(|shown| now.duration_since(shown.last_heartbeat_time?.into()).ok());
    HEARTBEAT.saturating_sub(age.unwrap_or(HEARTBEAT))
}

fn taint_in(node: &Node, now: SystemTime) -> Option<Duration> {
    let shown = node.address_condition().filter(|shown| shown.is_true())?;
    let age = now
        .duration_since(shown.last_transition_time?.into())
        .ok()?;
    Some(TAINT_AFTER.saturating_sub(age))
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
            let patch = condition_patch(&node(Value::Null), Some(wanted), after(seconds));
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
            body(taint_patch(&untainted, Some(&short()), after(120))),
            Value::Null
        );
        assert_eq!(
            next_patch_in(&untainted, &short(), true, after(100)).as_secs(),
            21
        );
        assert!(next_patch_in(&untainted, &short(), false, after(100)).as_secs() >= 200);
        assert_eq!(
            body(taint_patch(&untainted, Some(&short()), after(121))),
            json!({"metadata": {"resourceVersion": "7"}, "spec": {"taints": both}})
        );

        let tainted = node(both);
        assert_eq!(
            body(taint_patch(&tainted, Some(&short()), after(0))),
            Value::Null
        );
        for cause in [None, Some(&Condition::look_failed("it hung"))] {
            let patch = body(taint_patch(&tainted, cause, after(500)));
            assert_eq!(patch["spec"]["taints"], json!([other]));
        }
    }
}
