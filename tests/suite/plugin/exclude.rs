//! `exclude`: addresses that are never leased.

use serde_json::json;

use super::{fill, for_each, tiny_network};
use crate::support::{Network, subnets};

#[test]
fn addresses_cidrs_and_spans_are_passed_over_in_any_order() {
    let exclude = [
        "203.0.113.11-203.0.113.13",
        "203.0.113.2",
        "203.0.113.4/30",
        "203.0.113.6-203.0.113.8",
        "203.0.113.12",
        "10.0.0.0/8",
        "::/0",
    ];
    let net = Network::new(json!({"subnet": "203.0.113.0/28", "exclude": exclude}));
    let expected = ["203.0.113.3", "203.0.113.9", "203.0.113.10", "203.0.113.14"];
    assert_eq!(fill(&net, 4), expected);
    net.add("late")
        .run()
        .fails_with("no IP addresses available");
    assert_eq!(net.status().run().failure().code, 50);

    net.del("c1").run().ok();
    assert_eq!(net.add("late").run().address(), "203.0.113.9");
}

/// Address by address, either of these would outlast the deadline by centuries.
#[test]
fn half_or_all_of_a_64_is_skipped_in_one_step() {
    let net = Network::new(json!({"subnet": subnets::V6, "exclude": ["2001:db8:a::/65"]}));
    assert_eq!(net.add("a").run().address(), "2001:db8:a:0:8000::");

    let everything = net.add("b").with_ipam("exclude", [subnets::V6]);
    everything.run().fails_with("no IP addresses available");
}

#[test]
fn an_excluded_address_is_refused_on_request() {
    let net = Network::new(json!({"subnet": subnets::V4, "exclude": ["203.0.113.7"]}));
    net.add("a")
        .requesting("203.0.113.7")
        .run()
        .fails_with("exclude");
    assert!(net.leases().is_empty());
}

#[test]
fn a_lease_that_is_excluded_later_stays_until_its_del() {
    let mut net = tiny_network();
    let result = net.add("old").run().ok();
    net.config["ipam"]["exclude"] = json!(["203.0.113.2"]);

    fill(&net, 4);
    net.check("old").with("prevResult", result).run().ok();
    net.del("old").run().ok();
    net.add("late")
        .run()
        .fails_with("no IP addresses available");
}

#[test]
fn a_malformed_entry_is_named() {
    let entries = [
        "printer",
        "203.0.113.0/33",
        "203.0.113.9-",
        "203.0.113.9-203.0.113.3",
        "203.0.113.3-2001:db8:a::3",
    ];
    for_each(entries, |&entry| {
        let net = tiny_network();
        let failure = net
            .add("a")
            .with_ipam("exclude", [entry])
            .run()
            .fails_with(entry);
        assert!(failure.text().contains("exclude"), "{failure:#?}");
        assert!(net.leases().is_empty());
    });
}
