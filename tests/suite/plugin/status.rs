//! STATUS says whether an ADD could be served.

use serde_json::json;

use super::{fill, for_each, tiny_network};
use crate::support::{Network, subnets};

#[test]
fn it_fails_exactly_while_the_pool_is_full() {
    let net = tiny_network();
    net.status().run().ok();
    fill(&net, 4);
    net.status().run().ok();
    net.add("last").run().ok();

    let before = net.files();
    assert_eq!(
        net.status()
            .run()
            .fails_with("no IP addresses available")
            .code,
        50
    );
    assert_eq!(net.files(), before);

    net.del("last").run().ok();
    net.status().run().ok();
}

#[test]
fn one_full_range_set_is_enough_to_fail() {
    let ranges = json!([[{"subnet": subnets::V6}], [{"subnet": "203.0.113.0/30"}]]);
    let net = Network::new(json!({"ranges": ranges}));
    net.add("a").run().ok();
    assert_eq!(net.status().run().failure().code, 50);
}

#[test]
fn a_stale_lease_counts_as_free_and_is_left_in_place() {
    let net = tiny_network();
    fill(&net, 4);
    net.plant("203.0.113.6", "");
    net.status().run().ok();
    assert_eq!(net.leases().len(), 5);
    assert_eq!(
        net.status()
            .with_ipam("reclaim", "never")
            .run()
            .failure()
            .code,
        50
    );
}

#[test]
fn leases_outside_the_ranges_do_not_count() {
    let net = tiny_network();
    fill(&net, 5);
    net.status()
        .with_ipam("subnet", "198.51.100.0/29")
        .run()
        .ok();
}

#[test]
fn it_passes_with_no_ranges() {
    let net = tiny_network();
    fill(&net, 5);
    net.status()
        .with("ipam", json!({"dataDir": net.data_dir()}))
        .run()
        .ok();
}

#[test]
fn status_when_full_decides_and_its_default_follows_the_type() {
    let net = tiny_network();
    fill(&net, 5);
    let cases = [
        ("podlease", None, Some(50)),
        ("podlease", Some("fail"), Some(50)),
        ("podlease", Some("ready"), None),
        ("host-local", None, None),
        ("host-local", Some("fail"), Some(50)),
    ];
    for_each(cases, |&(plugin, setting, code)| {
        let status = net.status().with_ipam("type", plugin);
        let reply = status.with_ipam("statusWhenFull", setting).run();
        assert_eq!((!reply.succeeded()).then(|| reply.failure().code), code);
    });
    net.add("late")
        .with_ipam("statusWhenFull", "ready")
        .run()
        .failure();
}
