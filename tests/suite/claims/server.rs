//! A real etcd and API server in a node of their own, and a link to them that a test can break.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use serde_json::Value;

use crate::support::{Node, Program, repo_path, tool};

const ADDRESS: &str = "127.0.0.1:6443";

/// The link cannot read the requests, but one that carries a claim is longer than this.
const LONGEST_READ: usize = 700;
/// Not what begins a write, though that may come in one read with the end of the handshake.
const TLS_HELLO: u8 = 22;

pub const CLAIMS: &str = "/apis/podlease.io/v1/addressclaims";

#[derive(Clone)]
pub struct Server(Node);

impl Server {
    /// It takes seconds to start, so most tests share this one. It has Whereabouts' CRDs.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Server> =
            LazyLock::new(|| Server::start(&[repo_path("tests/fixtures/whereabouts-crds.yaml")]));
        SHARED.clone()
    }

    pub fn start(more_crds: &[PathBuf]) -> Self {
        let node = Node::boot();
        let script = Program::new(repo_path("scripts/api-server.sh"));
        script.arg("/run/api").args(more_crds).on(&node).run().ok();
        Self(node)
    }

    /// Gives the answer, which is a Status if the call failed.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let kind = if method == "PATCH" {
            "merge-patch+json"
        } else {
            "json"
        };
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        Program::new(tool("curl"))
            .args([
                "-sS",
                "--cacert",
                "/run/api/ca",
                "-X",
                method,
                "--data-binary",
                "@-",
            ])
            .args([
                "-H",
                "Authorization: Bearer admin",
                "-H",
                &format!("Content-Type: application/{kind}"),
            ])
            .arg(format!("https://{ADDRESS}{path}"))
            .stdin(body)
            .on(&self.0)
            .run()
            .json()
    }

    #[track_caller]
    pub fn change(&self, method: &str, path: &str, body: Value) -> Value {
        let answer = self.call(method, path, &body);
        assert!(answer["status"] != "Failure", "{answer}");
        answer
    }

    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, &Value::Null)
    }

    /// Gives `node` the server at the same address, and its files in /run/api.
    pub fn link_to(&self, node: &Node) -> Link {
        node.sh("mkdir /run/api");
        for path in ["/run/api/ca", "/run/api/kubeconfig"] {
            let content = self.0.enter(|| std::fs::read(path).unwrap());
            node.enter(|| std::fs::write(path, content).unwrap());
        }
        let listener = node.enter(|| TcpListener::bind(ADDRESS).unwrap());
        let (link, server) = (Link::default(), self.clone());
        let relayed = link.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let far = server.0.enter(|| TcpStream::connect(ADDRESS).unwrap());
                relayed.relay(near, far);
            }
        });
        link
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Quality {
    #[default]
    Sound,
    /// Every connection is closed.
    Cut,
    /// A request that writes a claim arrives, and its answer does not.
    Deaf,
}

#[derive(Clone, Default)]
pub struct Link(Arc<Mutex<(Quality, Vec<TcpStream>)>>);

impl Link {
    pub fn make(&self, quality: Quality) {
        let (present, streams) = &mut *self.0.lock().unwrap();
        if quality == Quality::Cut || *present == Quality::Deaf {
            streams
                .drain(..)
                .for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        }
        *present = quality;
    }

    fn relay(&self, near: TcpStream, far: TcpStream) {
        let (quality, streams) = &mut *self.0.lock().unwrap();
        if *quality == Quality::Cut {
            return;
        }
        streams.extend([near.try_clone().unwrap(), far.try_clone().unwrap()]);
        let has_written = Arc::new(AtomicBool::new(false));
        for (from, to, is_answer) in [(&near, &far, false), (&far, &near, true)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            let (link, has_written) = (self.clone(), has_written.clone());
            to.set_nodelay(true).unwrap();
            thread::spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(length @ 1..) = from.read(&mut buffer) {
                    let is_write = !is_answer && buffer[0] != TLS_HELLO && length > LONGEST_READ;
                    if is_write && link.0.lock().unwrap().0 == Quality::Deaf {
                        has_written.store(true, Ordering::SeqCst);
                    }
                    let is_lost = is_answer && has_written.load(Ordering::SeqCst);
                    if !is_lost && to.write_all(&buffer[..length]).is_err() {
                        break;
                    }
                }
                let _ = to.shutdown(Shutdown::Both);
            });
        }
    }
}
