//! An agent or an API server that is away, or whose answers are lost.

use nix::sys::signal::Signal;
use serde_json::json;

use super::server::Quality;
use super::{Segment, one_address};
use crate::support::{eventually, needs};

#[test]
fn with_the_api_server_away_del_succeeds_add_is_put_off_and_nothing_leaks() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    one.start("old");
    one.link.make(Quality::Cut);
    one.del("old");
    assert_eq!(
        one.add("new")
            .run()
            .fails_with("cannot reach https://127.0.0.1:6443")
            .code,
        11
    );
    assert_eq!(
        (one.leased(), segment.holders()),
        (vec![], vec!["10.62.0.30 old".to_owned()])
    );
    one.link.make(Quality::Sound);
    segment.await_holders(&[]);
}

#[test]
fn with_the_agent_away_it_is_the_same_and_a_restart_only_delays_an_add() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24"}));
    let [mut one] = segment.members();
    one.start("old");
    one.stop_agent(Signal::SIGKILL);
    one.del("old");
    assert_eq!(
        one.add("refused").run().fails_with("no agent listens").code,
        11
    );
    one.call("STATUS", "none")
        .with_ipam("statusWhenFull", "fail")
        .run()
        .ok();

    let waiting = one.add("patient").spawn();
    one.start_agent("--observe");
    let address = waiting.wait().address();
    segment.await_holders(&[&format!("{address} patient")]);
}

#[test]
fn a_claim_whose_answer_is_lost_is_found_again_or_returned() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"range": "10.62.0.0/24"}));
    let [one] = segment.members();
    one.link.make(Quality::Deaf);
    let waiting = one.add("a").spawn();
    segment.await_holders(&["10.62.0.1 a"]);
    one.link.make(Quality::Sound);
    assert_eq!(waiting.wait().address(), "10.62.0.1");

    one.link.make(Quality::Deaf);
    let waiting = one.add("b").spawn();
    segment.await_holders(&["10.62.0.1 a", "10.62.0.2 b"]);
    assert_eq!(waiting.wait().failure().code, 11);
    segment.await_holders(&["10.62.0.1 a"]);
}

#[test]
fn an_add_that_a_del_overtakes_fails_and_leaves_nothing() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    let agent = one.agent.as_ref().unwrap();
    agent.signal(Signal::SIGSTOP);
    let abandoned = one.add("a").spawn();
    let is_asking = || one.node.sh("grep -c agent.sock /proc/net/unix").trim() != "1";
    eventually("the plugin to ask", is_asking);
    one.del("a");
    agent.signal(Signal::SIGCONT);
    assert_eq!(abandoned.wait().fails_with("overtaken").code, 11);
    assert!(one.leased().is_empty());
    segment.await_holders(&[]);
}

#[test]
fn a_store_that_the_agent_cannot_see_gets_no_claim() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    let apart = [
        "unshare",
        "-m",
        "sh",
        "-c",
        r#"mount -t tmpfs tmpfs /var/lib; exec "$@""#,
        "sh",
    ];
    one.add("a").under(apart).run().fails_with("extraDataDirs");
    assert!(segment.claims().is_empty());
}
