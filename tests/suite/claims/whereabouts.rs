//! Sharing a range with Whereabouts, whose part the tests play through its objects.

use serde_json::{Value, json};

use super::{Segment, slowly};
use crate::support::needs;

const API: &str = "whereabouts.cni.cncf.io/v1alpha1";
const POOLS: &str = "/apis/whereabouts.cni.cncf.io/v1alpha1/namespaces/default/ippools";
const RESERVATIONS: &str =
    "/apis/whereabouts.cni.cncf.io/v1alpha1/namespaces/default/overlappingrangeipreservations";

fn theirs(pod: &str) -> Value {
    json!({"id": pod, "podref": format!("shop/{pod}"), "ifname": "net1"})
}

impl Segment {
    /// `ending` is what follows the network's name in the pool's.
    fn put_pool(&self, ending: &str, range: &str, allocations: Value) {
        let metadata = json!({"name": format!("{}-{ending}", self.name)});
        let spec = json!({"range": range, "allocations": allocations});
        let pool = json!({"apiVersion": API, "kind": "IPPool", "metadata": metadata, "spec": spec});
        self.server.change("POST", POOLS, pool);
    }

    fn allocations(&self, ending: &str) -> Value {
        self.server.get(&format!("{POOLS}/{}-{ending}", self.name))["spec"]["allocations"].take()
    }

    fn reservation(&self, address: &str) -> Value {
        self.server
            .get(&format!("{RESERVATIONS}/{}-{address}", self.name))["spec"]
            .take()
    }
}

#[test]
fn its_addresses_are_passed_over_and_ours_are_entered_until_their_del() {
    needs!(ApiServer);
    let ranges = json!([{"range": "10.62.0.0/24"}, {"range": "fd00:62::/64"}]);
    let segment = Segment::new(json!({"ipRanges": ranges}));
    segment.put_pool("10.62.0.0-23", "10.62.0.0/23", json!({"1": theirs("x")}));
    segment.put_pool("fd00-62---64", "fd00:62::/64", json!({"1": theirs("x")}));
    // Whereabouts gives an address even when only this could be written.
    let reservation = json!({
        "apiVersion": API, "kind": "OverlappingRangeIPReservation",
        "metadata": {"name": format!("{}-10.62.0.2", segment.name)}, "spec": {"podref": "shop/y"},
    });
    segment.server.change("POST", RESERVATIONS, reservation);
    let [one] = segment.members();

    let addresses = one.add("a").run().addresses();
    let host = addresses[0].strip_prefix("10.62.0.").unwrap();
    assert!(
        ["3", "4"].contains(&host) && addresses[1].starts_with("fd00:62::"),
        "{addresses:?}"
    );
    let ours = json!({"id": "a", "podref": "", "ifname": "eth0"});
    assert_eq!(
        segment.allocations("10.62.0.0-23"),
        json!({"1": theirs("x"), host: ours})
    );
    assert_eq!(segment.reservation(&addresses[0])["podref"], "");
    assert_eq!(
        segment.reservation(&addresses[1].replace(':', "-"))["containerid"],
        "a"
    );
    one.add("b")
        .requesting("10.62.0.1")
        .run()
        .fails_with("pod shop/x, through Whereabouts");

    one.del("a");
    segment.await_holders(&[]);
    for pool in ["10.62.0.0-23", "fd00-62---64"] {
        assert_eq!(segment.allocations(pool), json!({"1": theirs("x")}));
    }
    assert!(segment.reservation(&addresses[0]).is_null());
    assert_eq!(segment.reservation("10.62.0.2")["podref"], "shop/y");
}

#[test]
fn a_nodes_slice_counts_and_another_networks_pool_does_not() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/30"}));
    let [one] = segment.members();
    segment.put_pool(
        &format!("{}-10.62.0.0-30", one.name),
        "10.62.0.0/30",
        json!({"1": theirs("x")}),
    );
    segment.put_pool(
        "blue-10.62.0.0-30",
        "10.62.0.0/30",
        json!({"2": theirs("y")}),
    );
    assert_eq!(one.start("a"), "10.62.0.2");
    one.add("b")
        .run()
        .fails_with("10.62.0.1 is held by pod shop/x");
    assert_eq!(
        segment.allocations("blue-10.62.0.0-30"),
        json!({"2": theirs("y")})
    );
}

#[test]
fn a_pool_that_comes_later_gets_the_claims_and_shows_a_duplicate() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24"}));
    let [one] = segment.members();
    one.start("a");
    one.start("b");
    segment.put_pool("10.62.0.0-24", "10.62.0.0/24", json!({"1": theirs("x")}));
    slowly("the entry", || {
        segment.allocations("10.62.0.0-24")["2"]["id"] == "b"
    });
    one.await_sample("podlease_claim_conflicts 1");

    one.del("a");
    segment.await_holders(&["10.62.0.2 b"]);
    assert_eq!(segment.allocations("10.62.0.0-24")["1"], theirs("x"));
    one.await_sample("podlease_claim_conflicts 0");
}
