//! `podlease-agent`: frees what the runtime has forgotten, and tells Kubernetes and Prometheus
//! whether this node can start pods. docs/agent.md describes it.
//!
//! `rounds` looks at the node every few seconds. The Node, its events and the scrapes are served
//! from what it last found, each at its own pace, so that no peer can hold another up.

mod cri;
mod damper;
mod events;
mod http;
mod journal;
mod looker;
mod node;
mod options;
mod publisher;
mod rounds;
mod runtime;
mod setup;

use std::time::Duration;
use std::{future, io};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time;

use crate::kubernetes::ApiOptions;
use crate::text;
use events::Events;
use node::{Keeper, Wish, clearing};
pub use options::Options;
use rounds::Rounds;

pub const PROGRAM: &str = "podlease-agent";

/// Well within the 30 seconds that a pod is given to stop.
const TIME_TO_STOP: Duration = Duration::from_secs(10);

pub async fn run(options: Options) -> Result<()> {
    if options.clear_nodes {
        let api = options.api.api(PROGRAM)?.context(ApiOptions::NO_SERVER)?;
        return clearing::clear_all(&api, &options.daemon_set).await;
    }
    if options.list_sandboxes {
        let listed = runtime::list_once(options.runtime_endpoint, options.pod_uid).await?;
        return Ok(serde_json::to_writer(io::stdout().lock(), &listed)?);
    }
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let node_name = options.node_name()?;
    let api = options.api.api(PROGRAM)?;
    if api.is_none() {
        let why = ApiOptions::NO_SERVER;
        text::log(format_args!(
            "there will be no condition, report or events: {why}"
        ));
    }
    let page = http::serve(&options.listen).await?;
    let events = Events::new(&node_name);
    let wish = watch::Sender::new(Wish::Undecided);
    let (report, reports) = watch::channel(None);
    let mut rounds = Rounds::new(&options, &node_name, page, &events, &wish, report)?;

    let keep_node = async {
        if let Some(api) = &api {
            let keeper = Keeper::new(api, &node_name, options.taint, &events);
            keeper.run(wish.subscribe()).await;
            clearing::leave(api, &node_name, &options.daemon_set).await;
        }
    };
    let publish = async {
        if let Some(api) = &api {
            publisher::run(api, &node_name, reports).await;
        }
    };
    let post_events = async {
        match &api {
            Some(api) => events.post(api).await,
            None => future::pending().await,
        }
    };
    let (stopped, is_stopped) = tokio::sync::oneshot::channel();
    let look = async {
        tokio::select! {
            () = rounds.run() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        let _ = stopped.send(());
        wish.send_replace(Wish::Gone);
        rounds.finish().await;
    };
    let is_late = async {
        let _ = is_stopped.await;
        time::sleep(TIME_TO_STOP).await;
    };
    tokio::select! {
        _ = async { tokio::join!(look, keep_node, publish) } => {}
        () = post_events => {}
        () = is_late => text::log("stopping unfinished; the Node may still have the condition and the taint"),
    }
    Ok(())
}

#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    let _ = <cri::PodSandbox as prost::Message>::decode(bytes);
    let _ = <Options as clap::Parser>::try_parse_from([
        PROGRAM,
        "--listen",
        &String::from_utf8_lossy(bytes),
    ]);
    let _ = cri::directories_in(&String::from_utf8_lossy(bytes));
    let mut sets = node::daemon_sets::DaemonSets::default();
    let _ = sets.add(&serde_json::from_slice(bytes).unwrap_or_default());
    sets.upkeep_of(&podlease_audit::node::Node::named("node"));
    if let Ok(node) = serde_json::from_slice(bytes) {
        use node::patches::{condition_patch, next_patch_in, shown_condition, taint_patch};
        let (wanted, now) = (shown_condition(&node), std::time::SystemTime::now());
        let _ = condition_patch(&node, wanted.as_ref(), now);
        let _ = taint_patch(&node, wanted.as_ref(), now);
        assert!(wanted.is_none_or(|wanted| !next_patch_in(&node, &wanted, true, now).is_zero()));
    }
}
