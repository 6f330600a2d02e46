//! Endpoints and EndpointSlices, against their pods.

use serde_json::{Value, json};

use super::{audit, host_pod, pod, with};

fn target(pod: &str) -> Value {
    json!({"kind": "Pod", "namespace": "shop", "name": pod, "uid": format!("uid-{pod}")})
}

fn slice(address: &str, target: Value) -> Value {
    let family = if address.contains(':') {
        "IPv6"
    } else {
        "IPv4"
    };
    json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": family,
        "metadata": {"namespace": "shop", "name": format!("web-{family}")},
        "endpoints": [{"addresses": [address], "targetRef": target}],
    })
}

#[test]
fn a_stale_address_names_the_pod_that_has_it_now() {
    let pods = [
        pod("web", "n", &["10.0.0.9"]),
        pod("db", "n", &["10.0.0.2"]),
    ];
    for (ready, key, words) in [
        (true, "addresses", "(ready)"),
        (false, "notReadyAddresses", "(not ready)"),
    ] {
        let mut slice = slice("10.0.0.2", target("web"));
        slice["endpoints"][0]["conditions"] = json!({"ready": ready});
        let subset = json!({key: [{"ip": "10.0.0.2", "targetRef": target("web")}]});
        let endpoints = json!({
            "apiVersion": "v1", "kind": "Endpoints", "metadata": {"namespace": "shop", "name": "svc"},
            "subsets": [subset, subset],
        });
        let rest = format!(
            "lists 10.0.0.2 {words} for pod shop/web, which has 10.0.0.9; that address now belongs to shop/db on n"
        );
        audit(&[&pods[..], &[slice, endpoints]].concat())
            .finds(&[
                "problem stale-endpoint: web-IPv4 web db",
                "problem stale-endpoint: svc web db",
            ])
            .says(&format!("EndpointSlice shop/web-IPv4 {rest}"))
            .says(&format!("Endpoints shop/svc {rest}"));
    }
}

#[test]
fn each_family_has_its_own_slice() {
    let web = pod("web", "n", &["10.0.0.2", "fd00::2"]);
    let four = slice("10.0.0.2", target("web"));
    audit(&[web.clone(), four.clone(), slice("fd00:0::2", target("web"))]).finds(&[]);
    audit(&[web, four, slice("fd00::3", target("web"))])
        .finds(&["problem stale-endpoint: web-IPv6 web"])
        .says("no pod has that address now");
}

#[test]
fn a_recreated_pod_is_judged_by_its_address() {
    let recreated = |addresses| {
        let pod = with(pod("web", "n", addresses), "metadata.uid", "another");
        audit(&[pod, slice("10.0.0.2", target("web"))])
    };
    recreated(&["10.0.0.2"]).finds(&[]);
    recreated(&["10.0.0.3"])
        .finds(&["problem stale-endpoint: web-IPv4 web"])
        .says("was recreated and has 10.0.0.3");
    recreated(&[])
        .finds(&["problem stale-endpoint: web-IPv4 web"])
        .says("has no address");
}

#[test]
fn a_missing_or_finished_pod_is_a_problem_once_another_has_its_address() {
    let slice = slice("10.0.0.2", target("web"));
    let finished = with(pod("web", "n", &["10.0.0.2"]), "status.phase", "Failed");
    let (heir, bystander) = (pod("db", "n", &["10.0.0.2"]), pod("db", "n", &["10.0.0.3"]));
    audit(&[slice.clone(), bystander])
        .finds(&["note stale-endpoint: web-IPv4 web"])
        .says("is gone");
    audit(&[slice.clone(), finished.clone()])
        .finds(&["note stale-endpoint: web-IPv4 web"])
        .says("has finished");
    audit(&[slice.clone(), heir.clone()]).finds(&["problem stale-endpoint: web-IPv4 web db"]);
    audit(&[slice, finished, heir]).finds(&["problem stale-endpoint: web-IPv4 web db"]);
}

#[test]
fn a_pod_of_the_same_name_in_another_namespace_is_not_the_target() {
    let other = with(pod("web", "n", &["10.0.0.9"]), "metadata.namespace", "lab");
    audit(&[other, slice("10.0.0.2", target("web"))])
        .finds(&[])
        .could_not_check("no Pods from the namespace of shop/web");
}

#[test]
fn a_target_without_a_namespace_is_in_the_slices() {
    let slice = slice("10.0.0.2", json!({"kind": "Pod", "name": "web"}));
    audit(&[pod("web", "n", &["10.0.0.9"]), slice])
        .finds(&["problem stale-endpoint: web-IPv4 web"]);
}

#[test]
fn a_nodes_address_is_not_taken_from_a_host_network_pod() {
    let (agent, slice) = (host_pod("agent", "n", &["192.0.2.1"]), |pod| {
        slice("192.0.2.1", target(pod))
    });
    audit(&[agent.clone(), slice("agent")]).finds(&[]);
    audit(&[agent, slice("unlisted")]).finds(&["note stale-endpoint: web-IPv4 unlisted agent"]);
}

#[test]
fn endpoints_that_are_not_a_pods_address_are_left_alone() {
    for slice in [
        slice("10.0.0.2", Value::Null),
        slice("10.0.0.2", json!({"kind": "Node", "name": "web"})),
        with(slice("web.example", target("web")), "addressType", "FQDN"),
        with(slice("10.0.0.2", target("web")), "endpoints", Value::Null),
    ] {
        audit(&[
            pod("web", "n", &["10.0.0.9"]),
            pod("db", "n", &["10.0.0.2"]),
            slice,
        ])
        .finds(&[]);
    }
}
