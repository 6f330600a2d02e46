//! A stand-in for a runtime's CRI socket. It encodes its answers by hand, so that it shares no
//! mistake with the agent's types.

use std::convert::Infallible;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, future, thread};

use http::{HeaderMap, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::support::Node;

#[derive(Clone)]
pub enum Answer {
    /// The pods' names. Each pod's uid is `uid-` and its name.
    List(Vec<&'static str>),
    Fails,
    Hangs,
    /// As the containerd under Docker does.
    NoCri,
}

/// The answer, what containerd gives as `cniconfig`, and how many connections there have been.
type State = (Answer, Option<Value>, usize);

/// Dropping it closes the socket, and leaves its file.
pub struct Runtime {
    state: Arc<Mutex<State>>,
    _running: oneshot::Sender<()>,
}

impl Runtime {
    pub fn serve(node: &Node, socket: &str, answer: Answer) -> Self {
        let listener = node.enter(|| {
            fs::create_dir_all(Path::new(socket).parent().unwrap()).unwrap();
            let _ = fs::remove_file(socket);
            UnixListener::bind(socket).unwrap()
        });
        listener.set_nonblocking(true).unwrap();
        let name = if socket.contains("crio") {
            "cri-o"
        } else if socket.contains("docker") {
            "docker"
        } else {
            "containerd"
        };
        let state = Arc::new(Mutex::new((answer, None, 0)));
        let (shared, (running, stopped)) = (state.clone(), oneshot::channel());
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_io()
                .build();
            runtime.unwrap().block_on(async {
                tokio::spawn(accept(listener, name, shared));
                let _ = stopped.await;
            });
        });
        Self {
            state,
            _running: running,
        }
    }

    pub fn answers(&self, answer: Answer) {
        self.state.lock().unwrap().0 = answer;
    }

    /// Each gets the answer that was set when it was made.
    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().2
    }

    pub fn uses(&self, directories: Value) {
        self.state.lock().unwrap().1 = Some(directories);
    }
}

async fn accept(listener: UnixListener, name: &'static str, state: Arc<Mutex<State>>) {
    let listener = tokio::net::UnixListener::from_std(listener).unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        let mut shared = state.lock().unwrap();
        shared.2 += 1;
        let state = shared.clone();
        let service = service_fn(move |request: http::Request<_>| {
            let (answer, directories, _) = state.clone();
            async move {
                let method = request
                    .uri()
                    .path()
                    .strip_prefix("/runtime.v1.RuntimeService/");
                let (status, message) = match (method.unwrap(), answer) {
                    (_, Answer::NoCri) => (12, Vec::new()),
                    ("Version", _) => (0, [field(1, b"0.1.0"), field(2, name.as_bytes())].concat()),
                    ("ListPodSandbox", Answer::List(ids)) => {
                        (0, ids.iter().flat_map(sandbox).collect())
                    }
                    ("Status", Answer::List(_)) => (0, directories.iter().flat_map(info).collect()),
                    (_, Answer::Hangs) => future::pending().await,
                    _ => (14, Vec::new()),
                };
                let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
                let trailers =
                    HeaderMap::from_iter([("grpc-status".parse().unwrap(), status.into())]);
                let body =
                    Full::new(Bytes::from(framed)).with_trailers(future::ready(Some(Ok(trailers))));
                Ok::<_, Infallible>(
                    Response::builder()
                        .header("content-type", "application/grpc")
                        .body(body)
                        .unwrap(),
                )
            }
        });
        tokio::spawn(
            http2::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}

fn info(cni_config: &Value) -> Vec<u8> {
    let value = field(2, cni_config.to_string().as_bytes());
    field(2, &[field(1, b"cniconfig"), value].concat())
}

/// One that is not ready.
fn sandbox(id: &&str) -> Vec<u8> {
    let metadata = [field(1, b"name"), field(2, format!("uid-{id}").as_bytes())].concat();
    let state = vec![3 << 3, 1];
    field(
        1,
        &[
            field(1, super::id_of(id).as_bytes()),
            field(2, &metadata),
            state,
        ]
        .concat(),
    )
}

fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    // Always two bytes of seven bits each.
    let length = [bytes.len() as u8 | 0x80, (bytes.len() >> 7) as u8];
    [&[number << 3 | 2][..], &length, bytes].concat()
}
