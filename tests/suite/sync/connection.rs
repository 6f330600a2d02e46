//! Reaching the API server, and trusting only it.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::agent_bin;
use crate::api_server::{Authority, Cluster};
use crate::support::{Node, needs, podlease_bin};

fn registered(cluster: Cluster) -> Cluster {
    cluster.register("me", 1, &["10.1.0.0/24"]);
    cluster
}

#[test]
fn a_rotated_token_is_used_at_once() {
    let cluster = registered(Cluster::new());
    let _daemon = cluster.daemon();
    cluster.write("token", "second");
    cluster.state().token = "second".into();
    cluster.register("me", 2, &["10.2.0.0/24"]);
    cluster.settle();
    assert_eq!(cluster.file(), "10.2.0.0/24\n");
}

#[test]
fn a_server_that_cannot_be_verified_never_sees_the_token() {
    let wrong_ca = registered(Cluster::new());
    wrong_ca.write("ca.crt", Authority::new().pem());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let wrong_name = registered(Cluster::at(listener, "elsewhere.example"));
    for cluster in [wrong_ca, wrong_name] {
        let stderr = cluster.once().exits(2).stderr;
        assert!(stderr.contains("invalid peer certificate"), "{stderr}");
        assert!(cluster.state().requests.is_empty());
        assert!(!cluster.path("cidrs").exists());
    }
}

#[test]
fn a_ca_that_is_added_to_the_bundle_later_is_trusted() {
    let cluster = registered(Cluster::new());
    let first = fs::read_to_string(cluster.path("ca.crt")).unwrap();

    // The test holds the first connection itself, to know that the old bundle has been read.
    let gate = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", gate.local_addr().unwrap());
    let args = ["--interval", "10ms", "--api-server", &url];
    let _daemon = cluster.program().args(args).spawn();
    let first_connection = gate.accept().unwrap();
    let moved = registered(Cluster::at(gate, "127.0.0.1"));
    let added = fs::read_to_string(moved.path("ca.crt")).unwrap();
    cluster.write("ca.crt", first + &added);
    drop(first_connection);

    moved.settle();
    assert_eq!(cluster.file(), "10.1.0.0/24\n");
}

#[test]
fn credentials_saved_on_windows_work() {
    let cluster = registered(Cluster::new());
    let pem = fs::read_to_string(cluster.path("ca.crt")).unwrap();
    for (name, text) in [("ca.crt", &*pem), ("token", "first\n")] {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        cluster.write(name, utf16);
    }
    cluster.once().ok();
}

#[test]
fn bad_credentials_are_named_and_never_shown() {
    for (name, content, complaint) in [
        ("token", "", "does not hold a token"),
        ("token", "secret\nsecret", "does not hold a token"),
        ("ca.crt", "secret", "no PEM certificate"),
    ] {
        let cluster = registered(Cluster::new());
        cluster.write(name, content);
        let stderr = cluster.once().exits(2).stderr;
        assert!(
            stderr.contains(name) && stderr.contains(complaint),
            "{stderr}"
        );
        assert!(!stderr.contains("secret"), "{stderr}");
    }
}

#[test]
fn outside_a_pod_it_goes_by_kubeconfig_and_never_quotes_it() {
    let cluster = registered(Cluster::new());
    let outside = cluster.program().without_env("KUBERNETES_SERVICE_HOST");
    let once = outside
        .env("KUBECONFIG", cluster.kubeconfig())
        .arg("--once");
    cluster.write("token", "not this one");
    once.clone().run().ok();
    assert_eq!(cluster.file(), "10.1.0.0/24\n");

    cluster.write("kubeconfig", "users: [{name: u, user: {token: secret}]\n");
    let stderr = once.run().exits(2).stderr;
    assert!(
        stderr.contains("cannot use KUBECONFIG") && !stderr.contains("secret"),
        "{stderr}"
    );
}

/// An HTTP proxy that leads only to `server`. It tells the first line of each request.
fn proxy_to(server: SocketAddr) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (tell, asked) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            tell.send(head[0].clone()).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(server).unwrap();
            for ends in [[&client, &server], [&server, &client]] {
                let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, asked)
}

#[test]
fn a_kubeconfigs_proxy_url_is_used() {
    let cluster = registered(Cluster::new());
    let (url, asked) = proxy_to(cluster.address);
    let direct = fs::read_to_string(cluster.kubeconfig()).unwrap();
    cluster.write(
        "kubeconfig",
        direct.replace("{server:", &format!("{{proxy-url: '{url}', server:")),
    );
    let outside = cluster.program().without_env("KUBERNETES_SERVICE_HOST");
    outside
        .env("KUBECONFIG", cluster.path("kubeconfig"))
        .arg("--once")
        .run()
        .ok();
    assert_eq!(cluster.file(), "10.1.0.0/24\n");
    assert_eq!(
        asked.try_recv().unwrap(),
        format!("CONNECT {} HTTP/1.1", cluster.address)
    );
}

#[test]
fn proxy_variables_are_ignored() {
    let cluster = registered(Cluster::new());
    let (url, asked) = proxy_to(cluster.address);
    let mut program = cluster.program().arg("--once");
    for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "ALL_PROXY"] {
        program = program.env(name, &url);
    }
    program.clone().run().ok();
    let outside = program.without_env("KUBERNETES_SERVICE_HOST");
    outside.env("KUBECONFIG", cluster.kubeconfig()).run().ok();
    assert!(asked.try_recv().is_err());
}

#[test]
fn a_silent_server_is_given_up_on() {
    let cluster = registered(Cluster::new());
    let gate = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", gate.local_addr().unwrap());
    let args = ["--once", "--api-server", &url];
    let process = cluster.program().args(args).spawn();
    let _never_answered = gate.accept().unwrap();

    let awake = registered(Cluster::at(gate, "127.0.0.1"));
    cluster.write("ca.crt", fs::read(awake.path("ca.crt")).unwrap());
    process.wait().ok();
}

#[test]
fn an_ipv6_service_address_works() {
    needs!(Node);
    let node = Node::boot();
    let listener = node.enter(|| TcpListener::bind("[::1]:0").unwrap());
    let cluster = registered(Cluster::at(listener, "::1"));
    cluster.program().arg("--once").on(&node).run().ok();
    assert_eq!(cluster.file(), "10.1.0.0/24\n");
}

#[test]
fn the_plugin_has_no_tls_or_http_in_it() {
    let mentions = |path: &std::path::Path| {
        let binary = fs::read(path).unwrap();
        let found = |text: &str| memchr::memmem::find(&binary, text.as_bytes()).is_some();
        ["invalid peer certificate", "TLS 1.3", "HTTP/1.1"].map(found)
    };
    assert_eq!(mentions(&agent_bin("podlease-sync")), [true; 3]);
    assert_eq!(mentions(&podlease_bin()), [false; 3]);
}
