//! What the service accounts are given. The end-to-end test tries the policies on a real API server.

use serde_json::{Value, json};

use super::{Objects, items, text};
use crate::support::needs;

#[test]
fn the_policy_is_on_wherever_tokens_name_their_node() {
    needs!(Tool("helm"));
    for (kubernetes, enabled, policies) in [
        ("1.29.9", true, 0),
        ("1.30.0", true, 3),
        ("1.30.2-eks-1552ad0", true, 3),
        ("1.34.0", false, 0),
    ] {
        let values = json!({"admissionPolicy": {"enabled": enabled}});
        let objects = Objects::render_for(kubernetes, &values);
        let named = objects.all("ValidatingAdmissionPolicy");
        let named = Vec::from_iter(named.map(|policy| &policy["metadata"]["name"]));
        let bound = objects.all("ValidatingAdmissionPolicyBinding");
        let bound = Vec::from_iter(bound.map(|binding| &binding["spec"]["policyName"]));
        assert_eq!(named.len(), policies, "{kubernetes}");
        assert_eq!(named, bound);
    }
}

#[test]
fn only_an_agent_that_taints_may_change_a_nodes_spec() {
    needs!(Tool("helm"));
    for (values, expected) in [
        (json!({}), [true, false]),
        (json!({"agent": {"taint": true}}), [true, true]),
        (
            json!({"agent": {"taint": true, "enabled": false}}),
            [false; 2],
        ),
        (
            json!({"agent": {"taint": true}, "mode": "remove"}),
            [false; 2],
        ),
    ] {
        let objects = Objects::render(&values);
        let granted = ["nodes/status", "nodes"].map(|part| objects.grants("patch", part));
        assert_eq!(granted, expected, "{values}");
    }
}

#[test]
fn with_no_policy_nothing_may_write_a_node_unless_the_operator_says_so() {
    needs!(Tool("helm"));
    for (kubernetes, enabled) in [("1.29.0", true), ("1.34.0", false)] {
        for is_allowed in [false, true] {
            let values = json!({
                "admissionPolicy": {"enabled": enabled},
                "rbac": {"allowUnconfined": is_allowed},
            });
            let objects = Objects::render_for(kubernetes, &values);
            assert_eq!(objects.grants("patch", "nodes/status"), is_allowed);
            assert_eq!(objects.grants("patch", "nodereports"), is_allowed);
            assert_eq!(
                !Objects::hooks_for(kubernetes, &values).0.is_empty(),
                is_allowed
            );
            // An emptied role takes the rights of an earlier revision away, pruned or not.
            assert_eq!(objects.all("ClusterRole").count(), 3);
        }
    }
}

#[test]
fn each_account_that_may_write_a_node_has_a_policy_that_lasts_as_long() {
    needs!(Tool("helm"));
    let values = json!({"agent": {"taint": true}, "serviceAccount": {"name": "ipam"}});
    let all = Objects::parse(&super::template("1.34.0", &values).ok().stdout);
    let lifetime = |object: &Value| {
        let annotations = &object["metadata"]["annotations"];
        assert!(annotations["helm.sh/resource-policy"].is_null(), "{object}");
        ["helm.sh/hook", "helm.sh/hook-delete-policy"].map(|key| annotations[key].clone())
    };
    let mut accounts = Vec::new();
    for binding in all.all("ClusterRoleBinding") {
        let role = all.named("ClusterRole", text(&binding["roleRef"]["name"]));
        let mut verbs = items(&role["rules"])
            .iter()
            .flat_map(|rule| items(&rule["verbs"]));
        if !verbs.any(|verb| verb == "patch") {
            continue;
        }
        let account = text(&binding["subjects"][0]["name"]);
        let confines = |policy: &&Value| {
            let condition = text(&policy["spec"]["matchConditions"][0]["expression"]);
            condition.ends_with(&format!(":kube-system:{account}'"))
        };
        let policy = all.all("ValidatingAdmissionPolicy").find(confines).unwrap();
        assert_eq!(lifetime(policy), lifetime(binding));
        assert_eq!(lifetime(policy), lifetime(role));
        assert_eq!(
            lifetime(policy),
            lifetime(all.named("ServiceAccount", account))
        );
        accounts.push(account);
    }
    accounts.sort();
    assert_eq!(
        accounts,
        ["ipam", "podlease-after-uninstall", "podlease-after-upgrade"]
    );
}

/// kubectl cannot change a Job, and a node that is down would never run one.
#[test]
fn the_hooks_jobs_are_named_for_the_values_and_avoid_dead_nodes() {
    needs!(Tool("helm"));
    let hooks = |taint| Objects::hooks_for("1.34.0", &json!({"agent": {"taint": taint}}));
    let (one, other) = (hooks(true), hooks(false));
    assert_eq!(one.0, hooks(true).0);
    assert_eq!(one.all("Job").count(), 2);
    for (job, changed) in one.all("Job").zip(other.all("Job")) {
        assert_ne!(job["metadata"]["name"], changed["metadata"]["name"]);
        for toleration in items(&job["spec"]["template"]["spec"]["tolerations"]) {
            assert!(!text(&toleration["key"]).ends_with("unreachable"));
        }
    }
}

#[test]
fn the_roles_and_the_account_can_be_someone_elses() {
    needs!(Tool("helm"));
    let values =
        json!({"rbac": {"create": false}, "serviceAccount": {"create": false, "name": "ipam"}});
    let objects = Objects::parse(&super::template("1.34.0", &values).ok().stdout);
    assert_eq!(objects.pod()["serviceAccountName"], "ipam");
    for object in &objects.0 {
        let kind = text(&object["kind"]);
        assert!(
            ["DaemonSet", "CustomResourceDefinition"].contains(&kind)
                || kind.starts_with("Validating"),
            "{kind}"
        );
    }
}

#[test]
fn the_role_for_being_on_call_only_reads_and_opens_no_way_in() {
    needs!(Tool("helm"));
    let objects = Objects::render(&json!({"onCall": {"groups": ["sre: true"], "users": ["007"]}}));
    let mut resources = Vec::new();
    for kind in ["ClusterRole", "Role"] {
        for rule in items(&objects.named(kind, "podlease-on-call")["rules"]) {
            let reads = |verb| ["get", "list", "watch"].contains(&text(verb));
            assert!(items(&rule["verbs"]).iter().all(reads), "{rule}");
            resources.extend(items(&rule["resources"]).iter().map(text));
        }
        let binding = objects.named(&format!("{kind}Binding"), "podlease-on-call");
        let subjects = items(&binding["subjects"]).iter();
        assert_eq!(
            Vec::from_iter(
                subjects.map(|subject| [text(&subject["kind"]), text(&subject["name"])])
            ),
            [["Group", "sre: true"], ["User", "007"]]
        );
    }
    // `get` is enough to run a command through pods/exec, pods/attach or nodes/proxy.
    assert_eq!(
        resources.join(" "),
        "nodereports addressclaims nodes pods events services endpointslices \
         network-attachment-definitions ippools overlappingrangeipreservations pods/log"
    );
}
