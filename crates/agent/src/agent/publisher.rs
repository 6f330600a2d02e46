//! Keeping the node's `NodeReport`, and deleting it at the end.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{self, Instant};

use crate::daemon::ChangeLog;
use crate::kubernetes::{Api, Backoff, jittered};
use crate::report::NodeReport;
use crate::text;

/// From one write to the next, at least and at most.
const SPACING: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_secs(300);

/// Returns once the sender of `reports` has been dropped.
pub async fn run(api: &Api, node: &str, mut reports: watch::Receiver<Option<NodeReport>>) {
    let (mut backoff, mut log) = (Backoff::for_writing(), ChangeLog::default());
    // What the last write said, and when the next is due even so.
    let mut written: Option<(Vec<u8>, Instant)> = None;
    let mut closing = reports.clone();
    // Each look wakes it, so a report is never written again once the looks have stopped.
    while reports.changed().await.is_ok() {
        let Some(report) = reports.borrow_and_update().clone() else {
            continue;
        };
        let news = report.news();
        if (written.as_ref()).is_some_and(|(said, due)| *said == news && Instant::now() < *due) {
            continue;
        }
        // Never given up half way, or it might land after the report has been deleted.
        let outcome = write(api, node, &report).await;
        match &outcome {
            Ok(()) => {
                written = Some((news, Instant::now() + jittered(HEARTBEAT)));
                (backoff, log) = (Backoff::for_writing(), ChangeLog::default());
            }
            Err(error) => log.note(format!(
                "cannot write the NodeReport: {error:#}; will keep trying"
            )),
        }
        let pause = async {
            match &outcome {
                Ok(()) => time::sleep(SPACING).await,
                Err(error) => backoff.wait_after(error).await,
            }
        };
        tokio::select! {
            () = pause => {}
            _ = closing.wait_for(|_| false) => break,
        }
    }
    // Or else it would go on showing health that nobody sees.
    if written.is_some()
        && let Err(error) = api.delete_report(node).await
    {
        text::log(format_args!("cannot delete the NodeReport: {error:#}"));
    }
}

async fn write(api: &Api, name: &str, report: &NodeReport) -> Result<()> {
    // The Node may have been registered again, and its report goes with the one that owns it.
    let node = api
        .node(name)
        .await?
        .context("the node is not registered")?;
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.metadata.uid});
    let object = json!({
        "apiVersion": "podlease.io/v1",
        "kind": "NodeReport",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "status": report,
    });
    api.apply_report(name, &object).await
}
