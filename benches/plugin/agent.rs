//! ADD plus DEL on a node of 110 pods, alone and beside an agent that is looking at it.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Network, Program, Samples, for_namespaces, netns};
use crate::slow_paths::bring_up;
use crate::{FIRST_PASSING_POD, NETNS};

const PODS: usize = 110;
const TURNS: usize = 3;
/// The agent looks as it starts, and every ten seconds.
const TURN: Duration = Duration::from_secs(11);

pub fn run() {
    let network = Network::new(Program::Podlease, json!({"subnet": "10.0.0.0/24"}));
    for_namespaces("add", PODS);
    (0..PODS).for_each(|pod| bring_up(pod, &network.call("ADD", pod, &netns(pod))));
    let conf_dir = tempfile::tempdir().unwrap();
    fs::write(conf_dir.path().join("pods.conf"), &network.config).unwrap();

    let mut pod = FIRST_PASSING_POD;
    let mut churn = |samples: &mut Samples| {
        let began = Instant::now();
        while began.elapsed() < TURN {
            pod += 1;
            samples.time(|| ["ADD", "DEL"].map(|verb| network.call(verb, pod, NETNS)));
        }
    };
    let [mut alone, mut beside]: [Samples; 2] = Default::default();
    for _ in 0..TURNS {
        churn(&mut alone);
        let mut command = Command::new(Program::Podlease.path().with_file_name("podlease-agent"));
        command
            .env_clear()
            .args(["--node-name", "bench", "--conf-dir"])
            .arg(conf_dir.path());
        let mut agent = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        churn(&mut beside);
        assert_eq!(agent.try_wait().unwrap(), None, "the agent has ended");
        agent.kill().unwrap();
        agent.wait().unwrap();
    }
    for_namespaces("delete", PODS);

    println!("\n| {PODS} pods | Alone | Beside the agent | Ratio |\n|---|---|---|---|");
    println!(
        "| ADD plus DEL | {alone} | {beside} | {} |",
        beside.ratio_to(&alone)
    );
}
