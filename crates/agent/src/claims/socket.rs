//! The agent's end of its socket. Each client is served apart from the others.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use podlease_core::claims::{ClaimAnswer, MAX_MESSAGE, Message};
use podlease_node::claims::socket::PATH;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time;

use super::Claims;

/// For a client to say all that it has to, and again to read the answer.
const TIME_TO_TALK: Duration = Duration::from_secs(5);

/// For whether someone has removed the socket, or the directories beside it.
const CHECK_EVERY: Duration = Duration::from_secs(2);

pub fn listen() -> Result<UnixListener> {
    let _ = fs::remove_file(PATH);
    let bound = UnixListener::bind(PATH).and_then(|listener| {
        fs::set_permissions(PATH, Permissions::from_mode(0o600))?;
        Ok(listener)
    });
    bound.with_context(|| format!("cannot listen at {PATH}"))
}

/// Never returns.
pub async fn serve(mut listener: UnixListener, claims: &Claims<'_>) {
    let (mut clients, mut checks) = (FuturesUnordered::new(), time::interval(CHECK_EVERY));
    let accept = async |listener: &UnixListener| {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => return stream,
                // It may be out of descriptors.
                Err(_) => time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    loop {
        tokio::select! {
            stream = accept(&listener) => clients.push(converse(stream, claims)),
            Some(_) = clients.next() => {}
            _ = checks.tick() => {
                let _ = podlease_node::claims::begin_serving();
                if !Path::new(PATH).exists() && let Ok(new) = listen() {
                    listener = new;
                }
            }
        }
    }
}

async fn converse(mut stream: UnixStream, claims: &Claims<'_>) -> Option<()> {
    stream.peer_cred().ok().filter(|peer| peer.uid() == 0)?;
    let mut line = Vec::new();
    let mut reader = BufReader::new((&mut stream).take(MAX_MESSAGE));
    time::timeout(TIME_TO_TALK, reader.read_until(b'\n', &mut line))
        .await
        .ok()?
        .ok()?;
    if line.is_empty() {
        claims.upkeep.wanted.notify_one();
        return None;
    }
    let message = serde_json::from_slice::<Message>(&line);
    drop(line);
    let answer = match &message {
        Ok(message) => claims.answer(message).await,
        Err(error) => ClaimAnswer::Barred(format!("the agent cannot read the request: {error}")),
    };
    let line = serde_json::to_string(&answer).ok()? + "\n";
    let _ = time::timeout(TIME_TO_TALK, stream.write_all(line.as_bytes())).await;
    drop(stream);
    if let (Ok(Message::Claim(request)), ClaimAnswer::Granted(_)) = (message, answer) {
        claims.prepare_for_next(&request).await;
    }
    None
}
