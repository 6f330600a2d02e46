//! Many leaks and long histories take it more steps, and not more memory.

use std::fs;

use serde_json::json;

use super::{Agent, Site, id_of};
use crate::support::{eventually, needs, podlease};

/// Of each of the agent's processes. The chart's limit is 128 MiB for all.
const MEMORY: &str = "--data=50000000";

fn with_leaks(count: usize) -> Site {
    let site = Site::new(json!({"subnet": "10.77.0.0/16"}));
    for n in 2..count + 2 {
        let address = format!("10.77.{}.{}", n >> 8, n & 255);
        site.net.plant(&address, id_of(&address) + "\r\neth0");
    }
    site
}

/// How many leases its log counts, and how many reclaims its history has.
fn reported(agent: &Agent<'_>) -> [usize; 2] {
    let count = |line: &str| {
        let (_, rest) = line.split_once("Reclaimed ")?;
        rest.split(' ')
            .next()?
            .replace(',', "")
            .parse::<usize>()
            .ok()
    };
    let history = agent.site.read("/run/stdout");
    [
        agent.log().lines().filter_map(count).sum(),
        history.matches(r#""action":"reclaim""#).count(),
    ]
}

#[test]
fn it_frees_25000_leaks_in_steps_and_reports_every_one() {
    needs!(Node, Tool("prlimit"));
    let site = with_leaks(25_000);
    let _runtime = site.runtime(&[]);
    let agent = site.start(site.program("--grace 0s").under(["prlimit", MEMORY]));
    let mut told = 0;
    while told < 25_000 {
        let is_more = || agent.log().matches("Reclaimed").count() * 2000 > told;
        eventually("a step", is_more);
        told += 2000;
    }
    eventually("the last lines", || reported(&agent) == [25_000; 2]);
    assert_eq!(site.net.leased(), [""; 0]);
    assert!(!agent.log().contains("failed"), "{}", agent.log());
}

#[test]
fn every_reclaim_of_one_large_command_reaches_the_log_and_the_count() {
    needs!(Node);
    let site = with_leaks(10_000);
    let agent = site.agent("");
    agent.metrics();
    site.write("/run/keep", id_of("other"));
    let gc = "gc --conf-dir /run/net.d --keep /run/keep --grace 0s";
    podlease(gc.split(' ')).on(&site.node).run().ok();
    eventually("all lines", || reported(&agent) == [10_000; 2]);
}

#[test]
fn long_histories_are_printed_whole_a_part_at_a_time() {
    needs!(Node, Tool("prlimit"));
    const EVENTS: usize = 5000;
    let site = Site::new(json!({"subnet": "10.77.0.0/24"}));
    for n in 0..12 {
        let mut net = site.net.clone();
        net.config["name"] = format!("net{n}").into();
        net.add(&id_of("pod")).for_pod("shop", "web").run().ok();
        let history = net.notes_dir().join("v1/history");
        let event = fs::read_to_string(&history).unwrap();
        fs::write(
            history.with_extension("1"),
            event.replace("ADD", "old").repeat(EVENTS),
        )
        .unwrap();
        fs::write(history, event.repeat(EVENTS)).unwrap();
    }
    let agent = site.start(site.program("").under(["prlimit", MEMORY]));
    let lines = || {
        site.node
            .sh("wc -l </run/stdout")
            .trim()
            .parse::<usize>()
            .unwrap()
    };
    agent.metrics();
    for done in 1..=12 {
        eventually("a network's history", || lines() >= done * 2 * EVENTS);
    }
    agent.stop();
    assert_eq!(lines(), 24 * EVENTS);
}
