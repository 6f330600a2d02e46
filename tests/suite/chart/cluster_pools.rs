//! What `clusterPools` adds. The end-to-end test tries its policies on a real API server.

use serde_json::{Value, json};

use super::{Objects, every_mode, items, template, text};
use crate::support::needs;

const CONTROLLER: &str = "podlease-controller";

/// Every part must be there, or none.
#[track_caller]
fn has_pools(objects: &Objects) -> bool {
    let any_has = |flag: &str| {
        (objects.containers()).any(|container| items(&container["command"]).contains(&flag.into()))
    };
    let parts = [
        any_has("--cluster-pools"),
        objects.has_flag("install", "--plugin"),
        objects.has_flag("keep-installed", "--plugin"),
        objects.all("Deployment").count() == 1,
    ];
    assert_eq!(parts, [parts[0]; 4]);
    let syncs = any_has("--output=/run/podlease/pod-cidrs");
    assert_eq!(any_has("--expect-claims"), syncs && parts[0]);
    parts[0]
}

#[test]
fn it_is_on_by_default_only_with_sync_the_agent_and_rights_that_a_policy_confines() {
    needs!(Tool("helm"));
    let standalone = |key: &str, value: Value| json!({"mode": "standalone", key: value});
    let unconfined = || standalone("rbac", json!({"allowUnconfined": true}));
    let mut insisting = unconfined();
    insisting["clusterPools"]["enabled"] = true.into();
    let off = || json!({"enabled": false});
    for (kubernetes, values, expected) in [
        ("1.34.0", json!({"mode": "swap"}), false),
        ("1.34.0", json!({"sync": {"enabled": true}}), true),
        ("1.30.0", json!({"mode": "standalone"}), true),
        ("1.29.0", json!({"mode": "standalone"}), false),
        ("1.29.0", unconfined(), false),
        ("1.29.0", insisting, true),
        ("1.34.0", standalone("clusterPools", off()), false),
        ("1.34.0", standalone("agent", off()), false),
        ("1.34.0", standalone("admissionPolicy", off()), false),
        (
            "1.34.0",
            standalone("rbac", json!({"create": false})),
            false,
        ),
        (
            "1.34.0",
            json!({"mode": "remove", "clusterPools": {"enabled": true}}),
            false,
        ),
    ] {
        let objects = Objects::render_for(kubernetes, &values);
        assert_eq!(has_pools(&objects), expected, "{kubernetes} {values}");
        for (verb, resource) in [("delete", "addressclaims"), ("patch", "ippools")] {
            assert_eq!(objects.grants(verb, resource), expected, "{values}");
        }
    }
}

#[test]
fn in_every_mode_the_agent_can_write_the_stores_and_its_socket() {
    needs!(Tool("helm"));
    for mut values in every_mode() {
        let observed = Objects::render(&values).agent_has_flag("--observe");
        values["clusterPools"]["enabled"] = true.into();
        values["extraDataDirs"] = json!(["/srv/leases"]);
        let objects = Objects::render(&values);
        assert!(has_pools(&objects), "{values}");
        assert_eq!(objects.agent_has_flag("--observe"), observed);
        assert!(!objects.has_flag("install", "--end-claims=/run/podlease"));
        for path in ["/run/podlease", "/var/lib/cni", "/srv/leases"] {
            assert_eq!(objects.mounted("agent", path), Some((path, true)));
        }
        assert_eq!(
            objects.mounted("agent", "/run/netns"),
            Some(("/run/netns", false))
        );
    }
}

#[test]
fn by_default_a_canary_has_it_only_if_its_own_mode_runs_sync() {
    needs!(Tool("helm"));
    let canary = json!({"mode": "standalone", "nodeSelector": {"canary": "yes"}});
    for (enabled, expected) in [(Value::Null, [false, true]), (true.into(), [true; 2])] {
        let values = json!({"canary": canary, "clusterPools": {"enabled": enabled}});
        let objects = Objects::render(&values);
        let serves = |set: &Value| {
            let agent = &set["spec"]["template"]["spec"]["containers"][0];
            items(&agent["command"]).contains(&"--cluster-pools".into())
        };
        assert_eq!(
            Vec::from_iter(objects.all("DaemonSet").map(serves)),
            expected
        );
        assert_eq!(objects.all("Deployment").count(), 1);
    }
}

#[test]
fn without_it_the_installer_ends_the_claims_unless_the_node_is_only_observed() {
    needs!(Tool("helm"));
    for (values, expected) in [
        (json!({}), false),
        (json!({"mode": "heal", "agent": {"enabled": false}}), true),
        (
            json!({"sync": {"enabled": true}, "clusterPools": {"enabled": false}}),
            true,
        ),
    ] {
        let objects = Objects::render(&values);
        let ends = objects.has_flag("install", "--end-claims=/run/podlease");
        let mount = objects.mounted("install", "/run/podlease");
        assert_eq!(ends, expected, "{values}");
        assert_eq!(mount, expected.then_some(("/run/podlease", true)));
    }
}

#[test]
fn the_controller_needs_no_address_and_nothing_of_its_node_and_leaves_a_dead_one() {
    needs!(Tool("helm"));
    let objects = Objects::render(&json!({
        "clusterPools": {"enabled": true, "nodeGrace": "never"},
        "tolerations": [{"operator": "Exists"}, {"key": "node.kubernetes.io/out-of-service"}, {"key": "gpu"}],
    }));
    let pod = &objects.one("Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["hostNetwork"], true);
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    assert!((items(&pod["volumes"]).iter()).all(|volume| volume["hostPath"].is_null()));
    assert!(items(&pod["containers"][0]["command"]).contains(&"--node-grace=never".into()));
    let for_good = items(&pod["tolerations"]).iter();
    let for_good = for_good.filter(|toleration| toleration["tolerationSeconds"].is_null());
    let keys = Vec::from_iter(for_good.map(|toleration| text(&toleration["key"])));
    assert!(keys.contains(&"gpu"));
    for taint in ["unreachable", "out-of-service"] {
        assert!(!keys.iter().any(|key| key.ends_with(taint)), "{keys:?}");
    }

    assert_eq!(pod["serviceAccountName"], CONTROLLER);
    let is_its = |binding: &&Value| binding["subjects"][0]["name"] == CONTROLLER;
    let bindings = objects.all("ClusterRoleBinding").filter(is_its);
    let roles =
        bindings.map(|binding| objects.named("ClusterRole", text(&binding["roleRef"]["name"])));
    let roles = Objects(roles.cloned().collect());
    assert!(roles.grants("delete", "addressclaims"));
    assert!(!roles.grants("create", "addressclaims") && !roles.grants("patch", "nodes/status"));
}

#[test]
fn each_right_to_write_a_claim_or_an_object_of_whereabouts_has_a_bound_policy() {
    needs!(Tool("helm"));
    let values = json!({"clusterPools": {"enabled": true}, "serviceAccount": {"name": "ipam"}});
    let objects = Objects::render(&values);
    let is_confined = |account: &str, resource: &Value, operation: &str| {
        objects
            .all("ValidatingAdmissionPolicyBinding")
            .any(|binding| {
                let name = text(&binding["spec"]["policyName"]);
                let policy = &objects.named("ValidatingAdmissionPolicy", name)["spec"];
                let rule = &policy["matchConstraints"]["resourceRules"][0];
                text(&policy["matchConditions"][0]["expression"])
                    .contains(&format!(":kube-system:{account}'"))
                    && items(&rule["resources"]).contains(resource)
                    && items(&rule["operations"]).contains(&operation.into())
            })
    };
    let mut unconfined = Vec::new();
    for binding in objects.all("ClusterRoleBinding") {
        let role = objects.named("ClusterRole", text(&binding["roleRef"]["name"]));
        for rule in items(&role["rules"]) {
            for verb in items(&rule["verbs"]).iter().map(text) {
                let operation = match verb {
                    "get" | "list" | "watch" => continue,
                    "patch" => "UPDATE".to_owned(),
                    _ => verb.to_uppercase(),
                };
                let account = text(&binding["subjects"][0]["name"]);
                let resources = items(&rule["resources"]).iter();
                let open = resources.filter(|resource| !is_confined(account, resource, &operation));
                unconfined.extend(open.map(|resource| [account, verb, text(resource)]));
            }
        }
    }
    // That is the controller's job, and no policy can tell whether a node is dead.
    assert_eq!(unconfined, [[CONTROLLER, "delete", "addressclaims"]]);
}

#[test]
fn the_definition_of_the_claims_is_there_in_every_mode_and_no_tool_deletes_it() {
    needs!(Tool("helm"));
    for mode in ["observe", "standalone", "remove"] {
        let objects = Objects::parse(&template("1.21.0", &json!({"mode": mode})).ok().stdout);
        let claims = objects.named("CustomResourceDefinition", "addressclaims.podlease.io");
        assert_eq!(
            claims["metadata"]["annotations"],
            json!({
                "helm.sh/resource-policy": "keep",
                "argocd.argoproj.io/sync-options": "Delete=false,Prune=false",
                "kustomize.toolkit.fluxcd.io/prune": "disabled",
            })
        );
        let is_kept = |object: &&Value| object["metadata"]["labels"]["podlease.io/keep"] == "true";
        assert_eq!(Vec::from_iter(objects.0.iter().filter(is_kept)), [claims]);
    }
}
