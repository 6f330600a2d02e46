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

use std::time::{Duration, Instant};
use std::{future, io};

use anyhow::{Context, Result};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time;

use crate::claims::{Claims, controller};
use crate::kubernetes::{Api, ApiOptions};
use crate::report::Metrics;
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
    if options.claims_controller {
        return tokio::select! {
            failed = control_claims(&options) => failed,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
    }
    let node_name = options.node_name()?;
    let api = options.api.api(PROGRAM)?;
    if api.is_none() {
        let why = ApiOptions::NO_SERVER;
        text::log(format_args!(
            "there will be no condition, report or events: {why}"
        ));
    }
    let page = http::serve(&options.listen).await?;
    let (claims, listener) = open_claims(&options, api.as_ref(), &node_name)?.unzip();
    let events = Events::new(&node_name);
    let wish = watch::Sender::new(Wish::Undecided);
    let (report, reports) = watch::channel(None);
    let mut rounds = Rounds::new(&options, &node_name, page, &events, &wish, report)?;
    rounds.claims = claims.as_ref();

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
    let serve_claims = async {
        match claims.as_ref().zip(listener) {
            Some((claims, listener)) => claims.run(listener).await,
            None => future::pending().await,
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
            () = serve_claims => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        let _ = stopped.send(());
        wish.send_replace(Wish::Gone);
        let leave_claims = async {
            if let Some(api) = api.as_ref().filter(|_| options.cluster_pools) {
                clearing::leave_claims(api, &node_name, &options.daemon_set).await;
            }
        };
        tokio::join!(rounds.finish(), leave_claims);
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

fn open_claims<'a>(
    options: &Options,
    api: Option<&'a Api>,
    node_name: &str,
) -> Result<Option<(Claims<'a>, UnixListener)>> {
    if options.cluster_pools {
        let api = api
            .context(ApiOptions::NO_SERVER)
            .context("--cluster-pools needs the API server")?;
        return Claims::open(api, node_name).map(Some);
    }
    if !options.observe {
        // The last agent may have served claims. If /run is read-only, that one has seen to this.
        let _ = podlease_node::claims::end_serving();
    }
    Ok(None)
}

async fn control_claims(options: &Options) -> Result<()> {
    let api = options.api.api(PROGRAM)?.context(ApiOptions::NO_SERVER)?;
    let page = http::serve(&options.listen).await?;
    let publish = |metrics: Option<Metrics>| {
        page.send_replace(http::Page {
            unready: metrics.is_none().then_some(setup::Unready::NoClaims),
            metrics: metrics.unwrap_or_default().to_string(),
            updated: Instant::now(),
        });
    };
    controller::run(&api, options.node_grace, publish).await;
    Ok(())
}

#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    use podlease_audit::node::Node;
    cri::fuzz(bytes);
    let text = String::from_utf8_lossy(bytes);
    // Building the parser takes longer than all the rest, and no flag's value is JSON.
    if !text.starts_with(['{', '[']) {
        for flag in [
            "--listen",
            "--runtime-endpoint",
            "--daemon-set",
            "--node-grace",
        ] {
            let _ = <Options as clap::Parser>::try_parse_from([PROGRAM, flag, &text]);
        }
    }
    if let Ok((set, node)) = serde_json::from_slice::<(serde_json::Value, Node)>(bytes) {
        let mut sets = node::daemon_sets::DaemonSets::default();
        let _ = sets.add(&set);
        let _ = (sets.upkeep_of(&node), sets.serve_claims_on(&node));
    }
    if let Ok(node) = serde_json::from_slice(bytes) {
        use node::patches::{condition_patch, next_patch_in, shown_condition, taint_patch};
        let (wanted, now) = (shown_condition(&node), std::time::SystemTime::now());
        let _ = condition_patch(&node, wanted.as_ref(), now);
        let _ = taint_patch(&node, wanted.as_ref(), now);
        assert!(wanted.is_none_or(|wanted| !next_patch_in(&node, &wanted, true, now).is_zero()));
    }
}
