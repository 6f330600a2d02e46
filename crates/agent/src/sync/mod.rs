//! `podlease-sync`: keeps a `podCIDRFile` in step with this node's Node object.

mod conflict;
mod file;
mod options;
mod publisher;
mod standing;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

use crate::daemon::{self, ChangeLog};
use crate::kubernetes::{ApiOptions, Backoff};
use crate::{FAILED, block_on, text};
use file::Publication;
pub use options::Options;
use publisher::Publisher;

pub const PROGRAM: &str = "podlease-sync";
const NOTHING_PUBLISHED: u8 = 1;

/// How often `--once` tries before it gives up.
const ATTEMPTS: usize = 3;

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    daemon::exit_on_termination(if options.once { FAILED.into() } else { 0 })?;
    // Before the podCIDR, without which no perNode network leases.
    if options.expect_claims {
        podlease_node::claims::begin_serving().context("cannot prepare for claims")?;
    }
    block_on(async {
        let api = options.api.api(PROGRAM)?.context(ApiOptions::NO_SERVER)?;
        let publisher = Publisher::new(&api, options.node_name, options.output);
        match options.once {
            true => once(publisher).await,
            false => repeat(publisher, options.interval).await,
        }
    })
}

async fn once(mut publisher: Publisher<'_>) -> anyhow::Result<ExitCode> {
    let mut backoff = Backoff::starting_at(Duration::from_millis(250));
    let mut attempts = 1;
    let publication = loop {
        match publisher.sync().await {
            Err(error) if attempts < ATTEMPTS => backoff.wait_after(&error).await,
            result => break result?,
        }
        attempts += 1;
    };
    text::log(&publication);
    Ok(match publication {
        Publication::Publish(_) => ExitCode::SUCCESS,
        Publication::Withhold(_) => ExitCode::from(NOTHING_PUBLISHED),
    })
}

async fn repeat(mut publisher: Publisher<'_>, interval: Duration) -> ! {
    // Soon at first: on a new node the API's service address works only once kube-proxy does.
    let first_pause = interval.min(Duration::from_secs(1));
    let fresh_backoff = Backoff::starting_at(first_pause);
    let mut backoff = fresh_backoff;
    let mut log = ChangeLog::default();
    loop {
        match publisher.sync().await {
            Ok(publication) => {
                log.note(publication.to_string());
                backoff = fresh_backoff;
                publisher
                    .await_change(&publication, interval, first_pause)
                    .await;
            }
            Err(error) => {
                log.note(format!("{error:#}; will keep trying"));
                backoff.wait_after(&error).await;
            }
        }
    }
}

#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    use podlease_audit::node::Node;
    let _ = serde_json::from_slice::<kube::api::WatchEvent<Node>>(bytes);
    if let Ok([one, other]) = serde_json::from_slice::<[Node; 2]>(bytes) {
        let claim = conflict::Claim {
            node: &one,
            is_first_of_boot: true,
        };
        if let Some(conflict) = claim.conflict_with(other) {
            let _ = crate::config::pod_cidrs::Rival::named_in(&conflict.to_string());
        }
    }
}
