//! What the service account is given. The end-to-end test tries the policy on a real API server.

use serde_json::json;

use super::Objects;
use crate::support::needs;

#[test]
fn the_policy_is_on_wherever_tokens_name_their_node() {
    needs!(Tool("helm"));
    for (kubernetes, enabled, policies) in [
        ("1.29.9", true, 0),
        ("1.30.0", true, 2),
        ("1.30.2-eks-1552ad0", true, 2),
        ("1.34.0", false, 0),
    ] {
        let values = json!({"admissionPolicy": {"enabled": enabled}});
        let objects = Objects::render_for(kubernetes, &values);
        let named = objects.all("ValidatingAdmissionPolicy");
        let named = Vec::from_iter(named.map(|it| &it["metadata"]["name"]));
        let bound = objects.all("ValidatingAdmissionPolicyBinding");
        let bound = Vec::from_iter(bound.map(|it| &it["spec"]["policyName"]));
        assert_eq!(named.len(), policies, "{kubernetes}");
        assert_eq!(named, bound);
    }
}

#[test]
fn with_no_policy_only_an_agent_that_taints_may_change_a_nodes_spec() {
    needs!(Tool("helm"));
    for taint in [false, true] {
        let objects = Objects::render_for("1.29.0", &json!({"agent": {"taint": taint}}));
        assert!(objects.grants("patch", "nodes/status"));
        assert_eq!(objects.grants("patch", "nodes"), taint);
        assert_eq!(objects.agent_has_flag("--taint"), taint);
    }
    // Under the policy, one that has stopped tainting can still clear its Node.
    assert!(Objects::render(&json!({})).grants("patch", "nodes"));
}

#[test]
fn the_rights_to_clear_a_node_outlast_an_uninstall_and_nothing_else_does() {
    needs!(Tool("helm"));
    for object in Objects::render(&json!({"mode": "standalone"})).0 {
        let kinds = ["ServiceAccount", "ClusterRole", "ClusterRoleBinding"];
        let metadata = &object["metadata"];
        assert_eq!(
            metadata["annotations"]["helm.sh/resource-policy"] == "keep",
            kinds.iter().any(|kind| object["kind"] == *kind),
            "{object}"
        );
        // The documented command finds them by this.
        assert_eq!(metadata["labels"]["app.kubernetes.io/part-of"], "podlease");
    }
}
