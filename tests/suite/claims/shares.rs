//! Claims for `perNode` leases.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::server::Quality;
use super::{Member, SOCKET, Segment, slowly};
use crate::support::{Call, needs};

/// With /26 the first two nodes have .2 to .7 and .8 to .15. With /25 the first has all of those.
fn per_node(prefix: u8) -> Value {
    json!({"subnet": format!("10.62.0.0/{prefix}"), "clusterCIDR": "10.244.0.0/21"})
}

fn edited(member: &Member<'_>, sandbox: &str) -> Call {
    member.add(sandbox).with_ipam("perNode", per_node(25))
}

fn await_checked(member: &Member<'_>) {
    let has_check = "grep -l 'checkedShare\":[0-9]' /run/podlease/claims/stores/* || true";
    slowly("the check", || !member.node.sh(has_check).is_empty());
}

#[test]
fn an_edited_range_doubles_no_address_and_blocks_no_node() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"perNode": per_node(26)}));
    let [one, two] = segment.members();
    assert_eq!([two.start("a"), two.start("b")], ["10.62.0.8", "10.62.0.9"]);
    assert_eq!(edited(&two, "c").run().address(), "10.62.0.16");
    let got = Vec::from_iter((0..12).map(|pod| edited(&one, &format!("pod{pod}")).run().address()));
    let expected = (2..16).filter(|host| ![8, 9].contains(host));
    assert_eq!(
        got,
        Vec::from_iter(expected.map(|host| format!("10.62.0.{host}")))
    );
    assert_eq!(
        edited(&one, "last")
            .run()
            .fails_with("the share has moved")
            .code,
        100
    );
    edited(&one, "picky")
        .requesting("10.62.0.8")
        .run()
        .fails_with("held by pod shop/a");

    two.del("a");
    slowly("the return", || segment.claims().len() == 14);
    assert_eq!(edited(&one, "last").run().address(), "10.62.0.8");
}

#[test]
fn only_a_checked_share_goes_on_without_an_answer() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"perNode": per_node(26)}));
    let [mut one] = segment.members();
    one.start("a");
    await_checked(&one);
    one.link.make(Quality::Cut);
    assert_eq!(one.start("b"), "10.62.0.3");
    one.stop_agent(Signal::SIGTERM);
    assert_eq!(one.start("c"), "10.62.0.4");
    assert_eq!(edited(&one, "d").run().failure().code, 11);
    assert_eq!(one.leased().len(), 3);

    one.link.make(Quality::Sound);
    one.start_agent("");
    segment.await_holders(&["10.62.0.2 a", "10.62.0.3 b", "10.62.0.4 c"]);
}

#[test]
fn leases_from_before_the_agent_are_claimed_and_a_node_can_do_without_it_again() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"perNode": per_node(26)}));
    let mut one = segment.member(0);
    one.start("a");
    one.start("b");
    one.node.sh("[ ! -e /run/podlease/claims ]");
    one.start_agent("--daemon-set kube-system/deleted");
    segment.await_holders(&["10.62.0.2 a", "10.62.0.3 b"]);
    one.del("a");
    segment.await_holders(&["10.62.0.3 b"]);

    one.stop_agent(Signal::SIGTERM);
    assert_eq!(one.start("c"), "10.62.0.4");
    assert_eq!(edited(&one, "d").run().failure().code, 7);
}

#[test]
fn a_store_that_the_agent_cannot_see_does_without_claims() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"perNode": per_node(26)}));
    let [one] = segment.members();
    one.node.sh("mkdir /run/elsewhere");
    let script = r#"mount --bind /run/elsewhere /var/lib; exec "$@""#;
    for sandbox in ["a", "b"] {
        one.add(sandbox)
            .under(["unshare", "-m", "sh", "-c", script, "sh"])
            .run()
            .ok();
    }
    assert!(segment.claims().is_empty());

    // Once the agent sees a store at that path, an ADD has its claim before it answers.
    let unseen = "grep -rl '\"seen\":false' /run/podlease/claims/stores || true";
    assert_ne!(one.node.sh(unseen), "");
    one.start("c");
    slowly("the mark's end", || one.node.sh(unseen).is_empty());
    one.start("d");
    assert!(segment.holders().iter().any(|held| held.ends_with(" d")));
}

#[test]
fn a_tombstone_does_not_end_a_later_lease_that_was_made_without_a_claim() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"perNode": per_node(26)}));
    let [one] = segment.members();
    one.start("same");
    one.del("same");
    segment.await_holders(&[]);
    // As an older plugin does, or one whose store the agent could not see.
    let script = r#"mount -t tmpfs tmpfs /run/podlease; echo 10.244.0.0/24 >/run/podlease/pod-cidrs
        exec "$@""#;
    let unclaimed = one
        .add("same")
        .under(["unshare", "-m", "sh", "-c", script, "sh"]);
    let address = unclaimed.run().address();
    one.await_look();
    assert_eq!(one.leased(), [address]);
}

#[test]
fn an_answer_that_cannot_be_read_is_a_refusal_even_in_a_checked_share() {
    needs!(ApiServer);
    let segment = Segment::new(json!({"perNode": per_node(26)}));
    let [mut one] = segment.members();
    one.start("a");
    await_checked(&one);
    one.stop_agent(Signal::SIGKILL);
    one.node.sh(&format!("rm {SOCKET}"));
    let later_agent = one.node.enter(|| UnixListener::bind(SOCKET).unwrap());
    let add = one.add("b").spawn();
    let (mut stream, _) = later_agent.accept().unwrap();
    BufReader::new(&stream)
        .read_line(&mut String::new())
        .unwrap();
    stream.write_all(b"{\"laterRefusal\":\"no\"}\n").unwrap();
    add.wait().fails_with("cannot be read");
    assert_eq!(one.leased(), ["10.62.0.2"]);
}
