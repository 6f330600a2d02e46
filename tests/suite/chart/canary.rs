//! Another mode for some nodes. The end-to-end test shows a real scheduler placing the pods.

use serde_json::{Value, json};

use super::{Objects, items, text};
use crate::support::needs;

/// Only `In` and `NotIn` occur here.
fn selects(pod: &Value, labels: &Value) -> bool {
    let is_met = |rule: &Value| {
        items(&rule["values"]).contains(&labels[text(&rule["key"])]) == (rule["operator"] == "In")
    };
    let required =
        &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let mut terms = items(&required["nodeSelectorTerms"]).iter();
    let mut selector = pod["nodeSelector"].as_object().unwrap().iter();
    selector.all(|(key, value)| labels[key] == *value)
        && (required.is_null()
            || terms.any(|term| items(&term["matchExpressions"]).iter().all(is_met)))
}

#[test]
fn every_chosen_node_gets_one_agent_and_only_one_with_all_the_labels_gets_the_canarys() {
    needs!(Tool("helm"));
    let in_zone =
        |zone| json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]});
    let required = json!({"nodeSelectorTerms": [in_zone("east"), in_zone("west")]});
    let objects = Objects::render(&json!({
        "mode": "heal",
        "canary": {"mode": "swap", "nodeSelector": {"canary": true, "pool": "a"}},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
    }));
    for (mut labels, expected) in [
        (json!({"zone": "east"}), "heal"),
        (json!({"zone": "west", "canary": "true"}), "heal"),
        (json!({"zone": "east", "canary": "no", "pool": "a"}), "heal"),
        (
            json!({"zone": "west", "canary": "true", "pool": "a"}),
            "swap",
        ),
        (json!({"zone": "north", "canary": "true", "pool": "a"}), ""),
        (json!({"zone": "north"}), ""),
    ] {
        labels["kubernetes.io/os"] = "linux".into();
        let pods = objects.all("DaemonSet").map(|set| &set["spec"]["template"]);
        let placed = pods.filter(|pod| selects(&pod["spec"], &labels));
        let modes = placed.map(|pod| text(&pod["metadata"]["labels"]["podlease.io/mode"]));
        assert_eq!(String::from_iter(modes), expected, "{labels}");
    }
}

#[test]
fn the_emergency_switch_reaches_the_canaries_too() {
    needs!(Tool("helm"));
    for (is_on, expected) in [(false, ["revert", "swap"]), (true, ["restore"; 2])] {
        let canary = json!({"mode": "swap", "nodeSelector": {"canary": "yes"}});
        let objects = Objects::render(&json!({"canary": canary, "restoreHostLocal": is_on}));
        let pods = objects
            .all("DaemonSet")
            .map(|set| &set["spec"]["template"]["spec"]);
        let actions = pods.map(|pod| text(&pod["initContainers"][0]["command"][2]));
        let expected = expected.map(|action| format!("--host-local={action}"));
        assert_eq!(Vec::from_iter(actions), expected);
    }
}
