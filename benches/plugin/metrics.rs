//! `podlease metrics` on a node with many networks, each of one pod, and many addresses.

use serde_json::json;

use crate::harness::{Network, Program, Samples, for_namespaces, largest, netns, with_services};

const NETWORKS: usize = 250;
/// Which version runs.
const TURNS: [usize; 6] = [0, 1, 0, 1, 0, 1];

pub fn run() {
    for_namespaces("add", NETWORKS);
    let stores = [Program::Podlease, Program::Released]
        .map(|program| (!program.is_missing()).then(|| store(program)));
    let mut times: [Samples; 2] = Default::default();
    let mut peaks: [Vec<u64>; 2] = Default::default();
    with_services([10, 96, 0, 1].into(), || {
        for version in TURNS {
            if let Some(store) = &stores[version] {
                let (output, peak) = times[version].time(|| store.metrics());
                assert_eq!(networks_read(&String::from_utf8(output).unwrap()), NETWORKS);
                peaks[version].push(peak);
            }
        }
    });
    for_namespaces("delete", NETWORKS);

    println!(
        "\n| `metrics` on {NETWORKS} networks, 10,000 addresses on the node | podlease | 0.2.0 |"
    );
    println!("|---|---|---|");
    println!("| Peak memory | {} |", peaks.map(largest).join(" | "));
    println!("| Time | {} | {} |", times[0], times[1]);
}

fn store(program: Program) -> Network {
    let mut network = Network::new(program, json!({}));
    for pod in 0..NETWORKS {
        network.switch_to(&format!("net{pod}"), &format!("10.0.{pod}.0/24"));
        network.call("ADD", pod, &netns(pod));
    }
    network
}

fn networks_read(metrics: &str) -> usize {
    let is_read =
        |line: &&str| line.starts_with("podlease_store_readable{") && line.ends_with(" 1");
    metrics.lines().filter(is_read).count()
}
