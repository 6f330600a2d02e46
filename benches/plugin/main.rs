//! Times whole processes: podlease, host-local and an empty program. Run it through
//! scripts/bench.sh; docs/benchmark.md has the method and the results.

mod harness;
mod slow_paths;

use std::{env, fs};

use harness::{Network, Program, Samples, finish, for_namespaces, ip, netns};
use serde_json::json;

/// Leases held, and their subnet: the usual podCIDR, then the smallest that fits.
const LOADS: [(usize, &str); 4] = [
    (110, "10.0.0.0/24"),
    (1_100, "10.0.0.0/21"),
    (10_000, "10.0.0.0/18"),
    (60_000, "10.0.0.0/16"),
];
const ROUNDS: usize = 2_000;
const BURSTS: usize = 40;
const BURST_SIZE: usize = 110;

const PODLEASE: usize = Program::Podlease as usize;
const NETNS: &str = "pod";
/// Above the number of every pod that holds a lease.
const FIRST_PASSING_POD: usize = 1_000_000;

fn main() {
    if !harness::is_under_script() {
        return println!("Run this benchmark through scripts/bench.sh.");
    }
    let parts: Vec<_> = env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let known = ["pairs", "quick", "burst", "size", "slow"];
    assert!(
        parts.iter().all(|part| known.contains(&&**part)),
        "the parts are {known:?}"
    );
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    ip(&[], &format!("link set lo up\nnetns add {NETNS}"));
    println!("Times are in milliseconds: median (99th percentile).");
    if is_wanted("pairs") {
        pairs(&LOADS);
    } else if is_wanted("quick") {
        pairs(&LOADS[..1]);
    }
    if is_wanted("burst") {
        bursts();
    }
    if is_wanted("size") {
        size();
    }
    if is_wanted("slow") {
        slow_paths::run();
    }
}

/// Each program, with `held` leases.
fn networks(held: usize, subnet: &str) -> [Network; 4] {
    let networks = Program::ALL.map(|program| Network::new(program, json!({"subnet": subnet})));
    let [.., podlease, host_local] = &networks;
    for pod in 0..held {
        podlease.call("ADD", pod, NETNS);
    }
    // Copied, since host-local would take hours to write the same files.
    fs::create_dir(host_local.lease_dir()).unwrap();
    for entry in fs::read_dir(podlease.lease_dir())
        .unwrap()
        .map(Result::unwrap)
    {
        fs::copy(entry.path(), host_local.lease_dir().join(entry.file_name())).unwrap();
    }
    networks
}

fn print_comparison(label: &str, [bare, floor, podlease, host_local]: &[Samples; 4]) {
    let ratios = [
        podlease.ratio_to(bare),
        podlease.ratio_to(floor),
        host_local.ratio_to(podlease),
    ];
    println!(
        "| {label} | {bare} | {floor} | {podlease} | {host_local} | {} |",
        ratios.join(" | ")
    );
}

fn print_heading(subject: &str) {
    println!(
        "\n| {subject} | Bare floor | Floor | podlease | host-local | ÷ bare floor | ÷ floor | Speed-up |"
    );
    println!("|---|---|---|---|---|---|---|---|");
}

fn pairs(loads: &[(usize, &str)]) {
    let stores: Vec<_> = loads
        .iter()
        .map(|&(held, subnet)| networks(held, subnet))
        .collect();
    nix::unistd::sync();
    let mut samples: Vec<[Samples; 4]> = loads.iter().map(|_| Default::default()).collect();
    let mut turns: Vec<_> = (0..loads.len())
        .flat_map(|load| (0..Program::ALL.len()).map(move |program| (load, program)))
        .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..ROUNDS {
        // Shuffled, so that no program always runs on caches that another has just emptied.
        rng.shuffle(&mut turns);
        for &(load, program) in &turns {
            // host-local's time grows with the load, so it takes fewer turns.
            if Program::ALL[program] == Program::HostLocal
                && round % (loads[load].0 / 220).max(1) != 0
            {
                continue;
            }
            let (network, pod) = (&stores[load][program], FIRST_PASSING_POD + round);
            samples[load][program]
                .time(|| ["ADD", "DEL"].map(|verb| network.call(verb, pod, NETNS)));
        }
    }
    print_heading("ADD plus DEL");
    for ((held, _), samples) in loads.iter().zip(&samples) {
        print_comparison(&format!("{held} held"), samples);
    }
    for ((held, _), larger) in loads.iter().zip(&samples).skip(1) {
        println!(
            "podlease at {held} ÷ at {}: {}",
            loads[0].0,
            larger[PODLEASE].ratio_to(&samples[0][PODLEASE])
        );
    }
}

fn bursts() {
    print_heading(&format!("{BURST_SIZE} simultaneous ADDs on a new store"));
    print_comparison("One namespace", &burst(|_| NETNS.to_owned()));
    // The first ADD surveys them all, while the others wait for the lock.
    for_namespaces("add", BURST_SIZE);
    print_comparison("A namespace each", &burst(netns));
    for_namespaces("delete", BURST_SIZE);
}

fn burst(netns: fn(usize) -> String) -> [Samples; 4] {
    let mut samples: [Samples; 4] = Default::default();
    // Kept to the end, so that no burst pays for the removal of the last one's files.
    let mut stores = Vec::new();
    for _ in 0..BURSTS {
        for (program, samples) in Program::ALL.into_iter().zip(&mut samples) {
            let network = Network::new(program, json!({"subnet": LOADS[0].1}));
            samples.time(|| {
                let calls: Vec<_> = (0..BURST_SIZE)
                    .map(|pod| network.start("ADD", pod, &netns(pod)))
                    .collect();
                calls.into_iter().for_each(|call| drop(finish(call)));
            });
            stores.push(network);
        }
    }
    samples
}

fn size() {
    let peaks = networks(LOADS[0].0, LOADS[0].1).map(|network| {
        let peaks = (0..50).map(|round| network.peak_of_add(FIRST_PASSING_POD + round, NETNS));
        format!("{:.2} MiB", peaks.max().unwrap() as f64 / 1024.0)
    });
    let sizes = Program::ALL.map(|program| {
        format!(
            "{:.2} MB",
            program.path().metadata().unwrap().len() as f64 / 1e6
        )
    });
    println!("\n| | Bare floor | Floor | podlease | host-local |\n|---|---|---|---|---|");
    println!("| Peak memory of an ADD | {} |", peaks.join(" | "));
    println!("| Binary | {} |", sizes.join(" | "));
}
