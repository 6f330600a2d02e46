//! What a full pool costs a busy node, whose kubelet keeps retrying the pods that do not fit.

use std::process::{Child, Command};

use serde_json::json;

use crate::harness::{
    Network, Program, Samples, finish_refused, for_namespaces, ip, leased_by, netns,
};

/// As many as a /24 holds.
const RUNNING: usize = 253;
const WAITING: usize = 100;
const PROCESSES: usize = 2_000;
const ROUNDS: usize = 30;

/// One program with a full store.
struct Subject {
    program: Program,
    network: Network,
    first: Samples,
    add: Samples,
    status: Samples,
    storm: Samples,
}

impl Subject {
    fn new(program: Program) -> Self {
        Self {
            program,
            network: Network::new(
                program,
                json!({"subnet": "10.0.0.0/24", "statusWhenFull": "fail"}),
            ),
            first: Samples::default(),
            add: Samples::default(),
            status: Samples::default(),
            storm: Samples::default(),
        }
    }

    fn take_turn(&mut self, round: usize) {
        let is_host_local = self.program == Program::HostLocal;
        let code = if is_host_local { 999 } else { 100 };
        let start = |verb, nth| {
            self.network
                .start(verb, RUNNING + nth, &netns(RUNNING + nth))
        };
        self.network.forget_refusal();
        self.first
            .time(|| finish_refused(start("ADD", round), code));
        self.add.time(|| finish_refused(start("ADD", round), code));
        if !is_host_local {
            self.status
                .time(|| finish_refused(start("STATUS", round), 50));
        }
        if round.is_multiple_of(6) {
            self.storm.time(|| {
                let calls = Vec::from_iter((0..WAITING).map(|nth| start("ADD", nth)));
                calls
                    .into_iter()
                    .for_each(|call| finish_refused(call, code));
            });
        }
    }
}

pub fn run() {
    let versions = || [Program::Podlease, Program::Released].map(Subject::new);
    let (mut own, mut taken_over) = (versions(), versions());
    let mut host_local = Subject::new(Program::HostLocal);

    // Every store describes the same pods. Their addresses go up last, or podlease would skip them.
    for_namespaces("add", RUNNING + WAITING);
    let fill = |network: &Network| {
        Vec::from_iter((0..RUNNING).map(|pod| leased_by(&network.call("ADD", pod, &netns(pod)))))
    };
    let addresses = fill(&host_local.network);
    for (own, taken_over) in own.iter().zip(&taken_over) {
        if !own.program.is_missing() {
            assert_eq!(fill(&own.network), addresses);
            taken_over.network.copy_leases_of(&host_local.network);
        }
    }
    for (pod, address) in addresses.iter().enumerate() {
        let netns = netns(pod);
        ip(
            &[],
            &format!("link add veth{pod} up group 1 type veth peer name eth0 netns {netns}"),
        );
        ip(
            &["-n", &netns],
            &format!("link set eth0 up\naddress add {address} dev eth0"),
        );
    }
    let processes = Vec::from_iter((0..PROCESSES).map(start_process));

    let mut turns = Vec::from_iter(
        own.iter_mut()
            .chain(&mut taken_over)
            .chain([&mut host_local]),
    );
    turns.retain(|subject| !subject.program.is_missing());
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..ROUNDS {
        rng.shuffle(&mut turns);
        turns
            .iter_mut()
            .for_each(|subject| subject.take_turn(round));
    }

    for mut process in processes {
        process.kill().unwrap();
        process.wait().unwrap();
    }
    // At once, or the kernel would still be removing them while the next part runs.
    ip(&[], "link delete group 1");
    for_namespaces("delete", RUNNING + WAITING);
    print_table("their own leases", &own, &host_local);
    print_table("host-local's leases", &taken_over, &host_local);
}

/// One in each running pod, and the rest on the node.
fn start_process(nth: usize) -> Child {
    let mut command = Command::new("nsenter");
    if nth < RUNNING {
        command.arg(format!("--net=/run/netns/{}", netns(nth)));
    } else {
        command.arg("--net=/proc/self/ns/net");
    }
    command.args(["sleep", "3600"]).spawn().unwrap()
}

fn print_table(leases: &str, [podlease, released]: &[Subject; 2], host_local: &Subject) {
    println!(
        "\n| A full /24 of {leases}, {PROCESSES} processes | podlease | 0.2.0 | host-local's refusal | ÷ host-local | 0.2.0 ÷ host-local |"
    );
    println!("|---|---|---|---|---|---|");
    let row = |label: &str, podlease: &Samples, released: &Samples, host_local: &Samples| {
        let [ours, theirs] = [podlease, released].map(|samples| samples.ratio_to(host_local));
        println!("| {label} | {podlease} | {released} | {host_local} | {ours} | {theirs} |");
    };
    row(
        "The first refused ADD",
        &podlease.first,
        &released.first,
        &host_local.first,
    );
    row("Each retry", &podlease.add, &released.add, &host_local.add);
    // host-local 1.1.1 has no STATUS.
    row(
        "STATUS",
        &podlease.status,
        &released.status,
        &host_local.add,
    );
    let label = format!("{WAITING} refusals at once");
    row(&label, &podlease.storm, &released.storm, &host_local.storm);
}
