//! Taking the condition and the taint off the Nodes on which no agent will keep them true.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use podlease_audit::node::Node;

use super::daemon_sets::{DaemonSetName, DaemonSets, Upkeep};
use super::patches::{condition_patch, taint_patch};
use crate::kubernetes::{Api, Backoff, Rejection};
use crate::text::{self, count};

/// How often a Node is tried.
const ATTEMPTS: usize = 4;

/// How many Nodes are cleared at once.
const AT_ONCE: usize = 16;

/// For an agent that stops. A shortage stays for the next agent, so that a restart lets no pod onto a
/// full node. Good news goes, since nobody sees whether it still holds.
pub async fn leave(api: &Api, name: &str, daemon_sets: &[DaemonSetName]) {
    let sets = DaemonSets::read(api, daemon_sets).await;
    let sets = sets.unwrap_or_else(|error| {
        text::log(format_args!(
            "{error:#}; taking it that no other agent will come"
        ));
        DaemonSets::default()
    });
    let upkeep = |node: &Node| match node.address_condition() {
        Some(condition) if condition.is_true() => sets.upkeep_of(node),
        _ => Upkeep::Nothing,
    };
    if let Err(error) = clear(api, name, upkeep).await {
        text::log(format_args!(
            "{error:#}; the Node may still have the condition and the taint"
        ));
    }
}

/// For an agent that stops. Unless no other is to serve claims, `perNode` networks wait for the next.
pub async fn leave_claims(api: &Api, name: &str, daemon_sets: &[DaemonSetName]) {
    let has_successor = async {
        let sets = DaemonSets::read(api, daemon_sets).await?;
        anyhow::Ok(
            api.node(name)
                .await?
                .is_none_or(|node| sets.serve_claims_on(&node)),
        )
    };
    // An uninstall takes the rights away first.
    let has_no_rights = |error| {
        matches!(
            Rejection::code_of(&error),
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
        )
    };
    if !daemon_sets.is_empty()
        && has_successor
            .await
            .map_or_else(has_no_rights, |has_one| !has_one)
        && let Err(error) = podlease_node::claims::end_serving()
    {
        text::log(format_args!(
            "cannot remove {}: {error}",
            podlease_node::claims::DIRECTORY
        ));
    }
}

/// For the chart's hooks, since the agents may have lost their rights before they stopped.
pub async fn clear_all(api: &Api, daemon_sets: &[DaemonSetName]) -> Result<()> {
    let sets = &DaemonSets::read(api, daemon_sets).await?;
    let mut names = Vec::new();
    api.each_node(|node| {
        if shown_on(&node) > sets.upkeep_of(&node) {
            names.push(node.metadata.name);
        }
    })
    .await?;
    let clearing = (names.iter()).map(|name| clear(api, name, |node| sets.upkeep_of(node)));
    let outcomes = stream::iter(clearing).buffer_unordered(AT_ONCE);
    let outcomes: Vec<_> = outcomes.collect().await;
    let errors = Vec::from_iter(outcomes.into_iter().filter_map(Result::err));
    for error in &errors {
        text::log(format_args!("{error:#}"));
    }
    ensure!(
        errors.is_empty(),
        "could not clear {}",
        count(errors.len(), "node")
    );
    text::log(format_args!("cleared {}", count(names.len(), "node")));
    Ok(())
}

/// The upkeep that the Node would need for what it shows.
fn shown_on(node: &Node) -> Upkeep {
    match (node.is_tainted(), node.address_condition()) {
        (true, _) => Upkeep::ConditionAndTaint,
        (false, Some(_)) => Upkeep::Condition,
        (false, None) => Upkeep::Nothing,
    }
}

async fn clear(api: &Api, name: &str, upkeep: impl Fn(&Node) -> Upkeep) -> Result<()> {
    let mut backoff = Backoff::starting_at(Duration::from_millis(200));
    for _ in 1..ATTEMPTS {
        match clear_once(api, name, &upkeep).await {
            Ok(()) => return Ok(()),
            Err(error) => backoff.wait_after(&error).await,
        }
    }
    clear_once(api, name, upkeep).await
}

async fn clear_once(api: &Api, name: &str, upkeep: impl Fn(&Node) -> Upkeep) -> Result<()> {
    let Some(node) = api.node(name).await? else {
        return Ok(());
    };
    let (upkeep, now) = (upkeep(&node), SystemTime::now());
    // The taint goes first, since its patch holds only for this version of the Node.
    let mut untainted = Ok(());
    if upkeep < Upkeep::ConditionAndTaint
        && let Some(patch) = taint_patch(&node, None, now)
    {
        untainted = api.patch_node(name, patch).await.map(drop);
    }
    if upkeep < Upkeep::Condition
        && let Some(patch) = condition_patch(&node, None, now)
    {
        (api.patch_status(name, patch).await)
            .with_context(|| format!("cannot change the condition of node {name}"))?;
    }
    untainted.with_context(|| format!("cannot change the taint of node {name}"))
}
