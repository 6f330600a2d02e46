//! Cluster IPs, against podCIDRs and pods.

use super::{Report, audit, audit_of, list, node, pod, refuses, service, with};

#[test]
fn a_cluster_ip_of_either_family_in_a_pod_cidr_is_a_problem() {
    audit(&[
        node("a", &["10.0.0.0/24", "fd00::/64"]),
        service("below", &["9.255.255.255"]),
        service("dns", &["10.0.0.10", "fd01::a"]),
        service("last", &["10.0.0.255"]),
        service("six", &["10.0.1.0", "fd00::b"]),
    ])
    .finds(&[
        "problem cidr-covers-service: a dns last",
        "problem cidr-covers-service: a six",
    ])
    .says("the podCIDR of a (10.0.0.0/24) covers the cluster IP of shop/dns (10.0.0.10)");
}

#[test]
fn sound_services_raise_no_alarm_even_inside_the_cluster_cidr() {
    let objects = [
        node("a", &["10.0.0.0/24"]),
        pod("web", "a", &["10.0.0.2"]),
        service("web", &["10.0.96.1"]),
        service("headless", &["None"]),
        service("external", &[]),
        with(
            service("knative", &["10.0.0.3"]),
            "apiVersion",
            "serving.knative.dev/v1",
        ),
    ];
    let report = Report::from(audit_of(list(&objects)).arg("--cluster-cidr=10.0.0.0/16"));
    assert_eq!(
        report.finds(&["note cluster-cidr:"]).0["read"]["services"],
        3
    );
}

#[test]
fn a_pod_that_has_a_cluster_ip_is_found_without_pod_cidrs() {
    let (web, dns) = (
        pod("web", "a", &["10.96.0.10"]),
        service("dns", &["10.96.0.10"]),
    );
    audit(&[web.clone(), dns.clone()])
        .finds(&["problem shared-service-address: dns web"])
        .says("10.96.0.10 is the cluster IP of shop/dns, and also the address of shop/web on a");
    audit(&[with(web, "status.phase", "Succeeded"), dns]).finds(&[]);
}

#[test]
fn a_malformed_cluster_ip_is_refused() {
    refuses(
        list(&[service("dns", &["10.96"])]),
        "Service shop/dns: \"10.96\" is not an IP address",
    );
}
