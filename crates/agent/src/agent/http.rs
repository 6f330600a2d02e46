//! `/metrics`, `/healthz` and `/readyz`. They are served from what the last look left.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use http::{Method, Request, Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time;

use super::options::Listen;
use super::setup::Unready;
use crate::text;

/// Several times as long as a round can take, however it fails.
const STALLED: Duration = Duration::from_secs(300);

/// Any pod can reach the port. These bound what it can make the agent hold.
const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST: usize = 16 << 10;
const TIME_TO_ASK: Duration = Duration::from_secs(2);
const TIME_TO_READ: Duration = Duration::from_secs(10);

pub struct Page {
    pub metrics: String,
    /// When the last round ended, or else the agent started.
    pub updated: Instant,
    pub unready: Option<Unready>,
}

/// Starts to serve the page that is put into the channel.
pub async fn serve(Listen(addresses): &Listen) -> Result<watch::Sender<Page>> {
    let bound = TcpListener::bind(&addresses[..]).await;
    let wanted = || text::some_of(addresses, |it| it);
    let listener = bound.with_context(|| format!("cannot listen on {}", wanted()))?;
    text::log(format_args!("listening on {}", listener.local_addr()?));
    let (sender, page) = watch::channel(Page {
        metrics: String::new(),
        updated: Instant::now(),
        unready: Some(Unready::NoLook),
    });
    tokio::spawn(accept(listener, page));
    Ok(sender)
}

async fn accept(listener: TcpListener, page: watch::Receiver<Page>) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // It may be out of descriptors.
            time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let page = page.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(&request, &page.borrow())))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST)
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_TO_ASK)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async {
            let _ = time::timeout(TIME_TO_READ, connection).await;
            drop(slot);
        });
    }
}

fn answer<B>(request: &Request<B>, page: &Page) -> Response<String> {
    let is_stalled = page.updated.elapsed() > STALLED;
    let unready = (page.unready.as_ref()).map(|why| format!("{}\n", text::Printable(why)));
    let (status, body) = match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            (StatusCode::METHOD_NOT_ALLOWED, "only GET is served\n")
        }
        "/metrics" => (StatusCode::OK, page.metrics.as_str()),
        "/healthz" | "/readyz" if is_stalled => (StatusCode::SERVICE_UNAVAILABLE, "stalled\n"),
        "/healthz" => (StatusCode::OK, "ok\n"),
        "/readyz" => match &unready {
            Some(why) => (StatusCode::SERVICE_UNAVAILABLE, why.as_str()),
            None => (StatusCode::OK, "ok\n"),
        },
        _ => (
            StatusCode::NOT_FOUND,
            "there are /metrics, /healthz and /readyz\n",
        ),
    };
    let mut response = Response::new(body.to_owned());
    *response.status_mut() = status;
    let format = header::HeaderValue::from_static("text/plain; version=0.0.4");
    response.headers_mut().insert(header::CONTENT_TYPE, format);
    response
}
