//! Times whole processes: podlease, its release 0.2.0, host-local and an empty program. Run it
//! through scripts/bench.sh; docs/benchmark.md has the method and the results.

mod agent;
mod claims;
mod harness;
mod metrics;
mod nonlocal_bind;
mod refusals;
mod slow_paths;

use std::{env, thread};

use harness::{Network, Program, Samples, finish, for_namespaces, ip, largest, netns};
use serde_json::json;

/// Leases held, and their subnet: the usual podCIDR, then the smallest that fits.
const LOADS: [(usize, &str); 4] = [
    (110, "10.0.0.0/24"),
    (1_100, "10.1.0.0/21"),
    (10_000, "10.2.0.0/18"),
    (60_000, "10.3.0.0/16"),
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
    let known = [
        "pairs", "quick", "burst", "size", "slow", "refusals", "nonlocal", "metrics", "agent",
        "claims",
    ];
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
    if is_wanted("refusals") {
        refusals::run();
    }
    if is_wanted("nonlocal") {
        nonlocal_bind::run();
    }
    if is_wanted("metrics") {
        metrics::run();
    }
    if is_wanted("agent") {
        agent::run();
    }
    if is_wanted("claims") {
        claims::run();
    }
}

/// Each program, with `held` leases.
fn networks(held: usize, subnet: &str) -> [Network; 5] {
    let networks = Program::ALL.map(|program| Network::new(program, json!({"subnet": subnet})));
    let [.., podlease, released, host_local] = &networks;
    let fill = |network: &Network| (0..held).for_each(|pod| drop(network.call("ADD", pod, NETNS)));
    // Each version writes its own notes. Side by side, since this is much of the run's time.
    thread::scope(|scope| {
        if !Program::Released.is_missing() {
            scope.spawn(|| fill(released));
        }
        fill(podlease);
    });
    // Copied, since host-local would take hours to write the same files.
    host_local.copy_leases_of(podlease);
    networks
}

fn print_comparison(label: &str, [bare, floor, podlease, released, host_local]: &[Samples; 5]) {
    let ratios = [
        podlease.ratio_to(bare),
        podlease.ratio_to(floor),
        podlease.ratio_to(released),
        host_local.ratio_to(podlease),
    ];
    println!(
        "| {label} | {bare} | {floor} | {podlease} | {released} | {host_local} | {} |",
        ratios.join(" | ")
    );
}

fn print_heading(subject: &str) {
    println!(
        "\n| {subject} | Bare floor | Floor | podlease | 0.2.0 | host-local | ÷ bare floor | ÷ floor | ÷ 0.2.0 | Speed-up |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
}

fn pairs(loads: &[(usize, &str)]) {
    let stores: Vec<_> = loads
        .iter()
        .map(|&(held, subnet)| networks(held, subnet))
        .collect();
    nix::unistd::sync();
    let mut samples: Vec<[Samples; 5]> = loads.iter().map(|_| Default::default()).collect();
    let mut turns: Vec<_> = (0..loads.len())
        .flat_map(|load| (0..Program::ALL.len()).map(move |program| (load, program)))
        .filter(|&(_, program)| !Program::ALL[program].is_missing())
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

fn burst(netns: fn(usize) -> String) -> [Samples; 5] {
    let mut samples: [Samples; 5] = Default::default();
    // Kept to the end, so that no burst pays for the removal of the last one's files.
    let mut stores = Vec::new();
    let mut turns = Vec::from_iter(Program::ALL.into_iter().zip(&mut samples));
    turns.retain(|(program, _)| !program.is_missing());
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..BURSTS {
        rng.shuffle(&mut turns);
        for (program, samples) in &mut turns {
            let network = Network::new(*program, json!({"subnet": LOADS[0].1}));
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
    let networks = networks(LOADS[0].0, LOADS[0].1);
    let peaks = Program::ALL.map(|program| {
        let network = &networks[program as usize];
        let rounds = if program.is_missing() { 0 } else { 50 };
        largest((0..rounds).map(|round| network.peak_of_add(FIRST_PASSING_POD + round, NETNS)))
    });
    let sizes = Program::ALL.map(|program| match program.path().metadata() {
        Ok(file) => format!("{:.2} MB", file.len() as f64 / 1e6),
        Err(_) => "-".to_owned(),
    });
    println!("\n| | Bare floor | Floor | podlease | 0.2.0 | host-local |");
    println!("|---|---|---|---|---|---|");
    println!("| Peak memory of an ADD | {} |", peaks.join(" | "));
    println!("| Binary | {} |", sizes.join(" | "));
}
