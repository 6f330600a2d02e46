//! A refusal names its cause in `details`, and keeps host-local's `msg`.

use serde_json::json;

use super::SUBNET;
use crate::support::{Network, Node, needs};

#[test]
fn a_request_that_no_range_can_serve() {
    needs!(Node);
    let ipam = json!({"subnet": SUBNET, "rangeStart": "10.61.1.64", "rangeEnd": "10.61.1.127"});
    let net = Network::on(&Node::boot(), ipam);
    let ask = |ips: &[&str]| {
        net.add("a")
            .with("runtimeConfig", json!({"ips": ips}))
            .run()
    };
    for (ips, cause) in [
        (
            &["10.61.1.20"][..],
            "outside 10.61.1.64-10.61.1.127, which is all that rangeStart and rangeEnd leave of 10.61.1.0/24;",
        ),
        (&["fd00::2"], "fd00::2 is outside 10.61.1.64-10.61.1.127;"),
        (
            &["10.61.1.64", "10.61.1.65"],
            "10.61.1.65 is a second request in range set 10.61.1.64-",
        ),
    ] {
        let msg = format!(
            "failed to allocate all requested IPs: {}",
            ips.last().unwrap()
        );
        assert_eq!(ask(ips).fails_with(cause).msg, msg);
    }
    assert_eq!(ask(&["10.61.1.64"]).address(), "10.61.1.64");
}

#[test]
fn a_range_that_offers_nothing() {
    needs!(Node);
    let net = Network::on(
        &Node::boot(),
        json!({"subnet": SUBNET, "exclude": [SUBNET]}),
    );
    let failure = net.add("a").run().fails_with("ipam.exclude leave none");
    assert!(
        failure
            .msg
            .contains("no IP addresses available in range set")
    );
}

#[test]
fn advice_to_free_an_address_is_a_dry_run() {
    needs!(Node);
    let net = Network::on(&Node::boot(), json!({"subnet": "10.61.1.0/30"}));
    let taken = net.add("a").run().address();
    let request = net.add("b").requesting(&taken).run();
    request.fails_with(&format!("`podlease release {taken} --dry-run`"));
}
