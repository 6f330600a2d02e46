//! A call's cost does not grow with the number of leases. Counted in system calls and in bytes,
//! which a busy machine does not change.

use std::fs;
use std::net::Ipv4Addr;

use serde_json::json;

use super::{fill, for_each};
use crate::support::{Call, Network, Node, needs};

#[derive(Debug)]
struct Cost {
    system_calls: usize,
    bytes: usize,
}

fn trace(net: &Network, call: Call) -> String {
    let log = net.scratch().join("trace");
    let strace = ["strace", "-f", "-qq", "-s0", "-o", log.to_str().unwrap()];
    call.under(strace).run().ok();
    fs::read_to_string(log).unwrap()
}

fn cost(net: &Network, call: Call) -> Cost {
    let trace = trace(net, call);
    let moved = |line: &str| {
        let (name, _) = line.split_once('(')?;
        let moves_bytes = ["read", "write", "getdents"]
            .iter()
            .any(|verb| name.contains(verb));
        line.rsplit_once(" = ")?
            .1
            .parse::<usize>()
            .ok()
            .filter(|_| moves_bytes)
    };
    Cost {
        system_calls: trace.lines().count(),
        bytes: trace.lines().filter_map(moved).sum(),
    }
}

/// A store with leases taken over from host-local, and more made by podlease.
fn network_holding(node: &Node, taken_over: u32, added: usize) -> Network {
    let net = Network::on(node, json!({"subnet": "10.1.0.0/16", "maxLeases": 50_000}));
    let first = Ipv4Addr::new(10, 1, 128, 0).to_bits();
    for n in 0..taken_over {
        net.plant(
            &Ipv4Addr::from_bits(first + n).to_string(),
            format!("old{n}\r\neth0"),
        );
    }
    fill(&net, added);
    net
}

#[test]
fn a_call_costs_the_same_among_thousands_of_leases_as_among_ten() {
    needs!(Node, Tool("strace"));
    let [few, many] = [(5, 5), (3_000, 300)].map(|(taken_over, added)| {
        let node = Node::boot();
        let pod = node.pod("probe");
        let net = network_holding(&node, taken_over, added);
        let add = net.add("probe").netns(pod.path());
        let calls = [
            ("ADD", add.clone()),
            ("repeated ADD", add),
            ("CHECK", net.check("probe")),
            ("STATUS", net.status()),
            ("DEL", net.del("probe")),
            ("DEL of a lease taken over", net.del("old3")),
            ("ADD after DEL", net.add("next")),
        ];
        calls.map(|(name, call)| (name, cost(&net, call)))
    });
    for_each(few.iter().zip(&many), |((name, few), (_, many))| {
        // The slack is far less than one system call, or four bytes, for each lease.
        let flat = many.system_calls <= few.system_calls + 20 && many.bytes <= few.bytes + 8_192;
        assert!(flat, "{name}: {few:?} among few, {many:?} among many");
    });
}

#[test]
fn sticky_costs_no_more_among_many_pods_even_when_every_free_address_is_remembered() {
    needs!(Node, Tool("strace"));
    let node = Node::boot();
    let [few, many] = [(5, "10.1.0.8"), (300, "10.1.1.47")].map(|(pods, last)| {
        let net = Network::on(
            &node,
            json!({"subnet": "10.1.0.0/16", "rangeEnd": last, "sticky": true}),
        );
        let add = |id: &str, name: &str| net.add(id).for_pod("shop", name);
        (0..pods).for_each(|n| _ = add(&format!("c{n}"), &format!("p{n}")).run().ok());
        // One lap finds out that nothing else is free.
        for name in ["x", "y", "z"] {
            add(name, name).run().ok();
            net.del(name).run().ok();
        }
        [net.del("c0"), add("back", "p0"), add("new", "new")].map(|call| cost(&net, call))
    });
    for (few, many) in few.iter().zip(&many) {
        assert!(
            many.system_calls <= few.system_calls + 5,
            "{few:?} {many:?}"
        );
    }
}

#[test]
fn a_change_by_someone_else_costs_one_scan() {
    needs!(Node, Tool("strace"));
    let net = network_holding(&Node::boot(), 1_000, 1);
    let usual = cost(&net, net.add("a")).system_calls;

    net.plant("10.1.64.1", "newcomer\r\neth0");
    assert!(cost(&net, net.add("b")).system_calls > usual + 1_000);
    assert!(cost(&net, net.add("c")).system_calls <= usual + 20);
}

#[test]
fn add_and_del_never_wait_for_the_disk() {
    needs!(Node, Tool("strace"));
    let net = network_holding(&Node::boot(), 0, 1);
    for call in [net.add("a"), net.del("a")] {
        let trace = trace(&net, call);
        assert!(trace.contains("flock("), "{trace}");
        for flush in ["sync(", "syncfs(", "O_SYNC", "O_DSYNC"] {
            assert!(!trace.contains(flush), "{flush} in {trace}");
        }
    }
}

#[test]
fn status_on_an_idle_node_scans_once_and_not_at_every_poll() {
    needs!(Node, Tool("strace"));
    let net = network_holding(&Node::boot(), 1_000, 0);
    assert!(cost(&net, net.status()).system_calls > 1_000);
    assert!(cost(&net, net.status()).system_calls < 100);
}
