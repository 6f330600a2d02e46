//! The agent's socket, and its manners towards the API server.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::json;

use super::{SOCKET, Segment, one_address};
use crate::api_server::{Cluster, Response, status};
use crate::support::{Network, Node, Program, agent_bin, eventually, needs, podlease_bin};

#[test]
fn slow_and_malformed_clients_hold_up_no_other() {
    needs!(ApiServer);
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    let connect = || one.node.enter(|| UnixStream::connect(SOCKET).unwrap());
    let mut silent = Vec::from_iter((0..200).map(|_| connect()));
    silent[0].write_all(b"{\"claim\":").unwrap();
    for nonsense in [
        &b"{}\n"[..],
        b"\xff\0\n",
        &[b"[".repeat(100_000), b"\n".into()].concat(),
    ] {
        let (mut stream, mut answer) = (connect(), String::new());
        stream.write_all(nonsense).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.contains("cannot read the request"), "{answer}");
    }
    assert_eq!(one.start("a"), "10.62.0.30");
    assert_eq!(
        silent[0].read(&mut [0]).unwrap(),
        0,
        "it is dropped in the end"
    );
}

#[test]
fn only_root_is_served() {
    needs!(ApiServer, Tool("setpriv"));
    let segment = Segment::new(one_address());
    let [one] = segment.members();
    let plugin = podlease_bin();
    one.node.sh(&format!(
        "chmod 777 /var/lib; install -m 755 {} /run/plugin",
        plugin.display()
    ));
    let nobody = [
        "setpriv",
        "--reuid=65534",
        "--regid=65534",
        "--clear-groups",
    ];
    let add = || one.add("a").binary("/run/plugin").under(nobody).run();
    add().fails_with("only root may use");
    one.node.sh(&format!("chmod 666 {SOCKET}"));
    add().fails_with("gave no answer");
    assert!(segment.claims().is_empty());
}

#[test]
fn retry_after_is_obeyed_by_every_add_of_the_node() {
    needs!(Node);
    let node = Node::boot();
    let cluster = Cluster::at(
        node.enter(|| TcpListener::bind("127.0.0.1:0").unwrap()),
        "127.0.0.1",
    );
    cluster.register("me", 1, &[]);
    let mut has_refused = false;
    cluster.intercept(move |request| match (&*request.method, request.path()) {
        ("POST", path) if path.ends_with("/addressclaims") => {
            Some(match std::mem::replace(&mut has_refused, true) {
                false => status(429, "TooManyRequests", json!(null)).with_header("Retry-After: 3"),
                true => Response::new(201, &request.body),
            })
        }
        (_, path) if path.ends_with("/addressclaims") || path.ends_with("/ippools") => {
            Some(status(404, "NotFound", json!({})))
        }
        _ => None,
    });
    let agent =
        Program::new(agent_bin("podlease-agent")).args(["--cluster-pools", "--conf-dir", "/run"]);
    let _agent = cluster.called_by(agent).on(&node).spawn();
    let net = Network::on(&node, json!({"range": "10.62.0.0/24"}));
    let posts = || {
        let state = cluster.state();
        let posts = state
            .requests
            .iter()
            .filter(|request| request.body.contains("AddressClaim"));
        Vec::from_iter(posts.map(|request| request.at))
    };
    let first = net.add("a").spawn();
    eventually("the refusal", || !posts().is_empty());
    net.add("b").run().ok();
    first.wait().ok();
    let posts = posts();
    assert_eq!(posts.len(), 3);
    assert!(posts[1] - posts[0] >= Duration::from_secs(3));
}
