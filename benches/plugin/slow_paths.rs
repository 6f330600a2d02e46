//! The calls that scan the store or survey the node, on a full pool of pods with real namespaces.

use std::fs::File;
use std::net::Ipv4Addr;
use std::time::SystemTime;

use serde_json::json;

use crate::harness::{
    Network, Program, Samples, finish_refused, for_namespaces, ip, leased_by, netns,
};

const LOADS: [usize; 2] = [110, 1_100];
const ROUNDS: usize = 30;
const PATHS: [&str; 7] = [
    "Reconcile (CHECK after a change by another program)",
    "Survey (GC with nothing to free)",
    "ADD that reclaims",
    "Refused ADD",
    "STATUS on a full pool",
    "ADD that goes round the whole pool to its last address",
    "DEL of an unknown container",
];

pub fn run() {
    let [small, large] = LOADS.map(measure);
    println!(
        "\n| Slow path | {} leases | {} leases | Growth |\n|---|---|---|---|",
        LOADS[0], LOADS[1]
    );
    for ((path, small), large) in PATHS.iter().zip(&small).zip(&large) {
        println!("| {path} | {small} | {large} | {} |", large.ratio_to(small));
    }
}

/// Puts the address that `result` leases on the pod's interface.
pub fn bring_up(pod: usize, result: &[u8]) {
    let address = leased_by(result);
    ip(
        &["-n", &netns(pod)],
        &format!("link add eth0 up type veth\naddress add {address} dev eth0"),
    );
}

fn measure(held: usize) -> [Samples; 7] {
    let last = Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 0, 1).to_bits() + held as u32);
    // Without reuseDelay, nothing remembers which address is the free one.
    let ipam = json!({"subnet": "10.0.0.0/16", "rangeEnd": last, "reuseDelay": 0, "statusWhenFull": "fail"});
    let network = Network::new(Program::Podlease, ipam);
    for_namespaces("add", held);
    for pod in 0..held {
        bring_up(pod, &network.call("ADD", pod, &netns(pod)));
    }

    let mut samples: [Samples; 7] = Default::default();
    let [reconcile, survey, reclaim, refused, status, lap, unknown] = &mut samples;
    let (slot, path) = (held - 1, netns(held - 1));
    for holder in held..held + ROUNDS {
        File::open(network.lease_dir())
            .unwrap()
            .set_modified(SystemTime::now())
            .unwrap();
        reconcile.time(|| network.call("CHECK", 0, &netns(0)));
        survey.time(|| network.call("GC", 0, &path));
        refused.time(|| finish_refused(network.start("ADD", usize::MAX, crate::NETNS), 100));
        status.time(|| finish_refused(network.start("STATUS", 0, &path), 50));
        unknown.time(|| network.call("DEL", usize::MAX, &path));

        ip(&[], &format!("netns delete {path}\nnetns add {path}"));
        reclaim.time(|| network.call("ADD", holder, &path));
        network.call("DEL", holder, &path);
        bring_up(slot, &lap.time(|| network.call("ADD", holder, &path)));
    }
    for_namespaces("delete", held);
    samples
}
