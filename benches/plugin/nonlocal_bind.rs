//! ADD on a node with many addresses, where `ip_nonlocal_bind` makes every `bind` succeed.

use std::fs;

use serde_json::json;

use crate::NETNS;
use crate::harness::{Network, Program, Samples, with_services};

const ROUNDS: usize = 100;
const PROGRAMS: [(&str, Program); 3] = [
    ("podlease", Program::Podlease),
    ("0.2.0", Program::Released),
    ("host-local", Program::HostLocal),
];
/// The family, the pods' subnet, and the first of the node's addresses.
const FAMILIES: [(&str, &str, &str); 2] = [
    ("IPv4", "10.0.0.0/16", "10.96.0.1"),
    ("IPv6", "fd00::/64", "fd00:96::1"),
];

pub fn run() {
    println!(
        "\n| ADD with 10,000 addresses on the node | `ip_nonlocal_bind` off | On | On ÷ off |"
    );
    println!("|---|---|---|---|");
    for (family, subnet, services) in FAMILIES {
        let samples = with_services(services.parse().unwrap(), || measure(family, subnet));
        for ((name, _), [off, on]) in PROGRAMS.iter().zip(&samples) {
            println!("| {family}, {name} | {off} | {on} | {} |", on.ratio_to(off));
        }
    }
}

/// For each program, the times with the setting at 0 and at 1.
fn measure(family: &str, subnet: &str) -> [[Samples; 2]; 3] {
    let sysctl = format!("/proc/sys/net/{}/ip_nonlocal_bind", family.to_lowercase());
    let networks = PROGRAMS.map(|(_, program)| Network::new(program, json!({"subnet": subnet})));
    let mut turns = Vec::new();
    for (program, network) in networks.iter().enumerate() {
        if !PROGRAMS[program].1.is_missing() {
            // A store's first ADD surveys, whatever the setting.
            network.call("ADD", ROUNDS, NETNS);
            turns.extend([(program, 0_usize), (program, 1)]);
        }
    }
    let mut samples: [[Samples; 2]; 3] = Default::default();
    let mut rng = fastrand::Rng::with_seed(1);
    for pod in 0..ROUNDS {
        rng.shuffle(&mut turns);
        for &(program, setting) in &turns {
            fs::write(&sysctl, setting.to_string()).unwrap();
            samples[program][setting].time(|| networks[program].call("ADD", pod, NETNS));
            networks[program].call("DEL", pod, NETNS);
        }
    }
    fs::write(sysctl, "0").unwrap();
    samples
}
