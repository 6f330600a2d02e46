//! `podlease-sync`: keeps a `podCIDRFile` in step with this node's Node object.
//!
//! Nothing else in the crate may import this module: that keeps TLS and HTTP out of `podlease`.

mod api;
mod backoff;
mod file;
mod node;
mod options;
mod publisher;
mod transport;

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use clap::Parser;

use crate::daemon::{self, ChangeLog};
use crate::text;
use api::Api;
use backoff::Backoff;
use file::Verdict;
use options::Options;
use publisher::Publisher;
use transport::Transport;

const NOTHING_PUBLISHED: u8 = 1;
const FAILED: u8 = 2;

/// How often `--once` tries before it gives up.
const ATTEMPTS: usize = 3;

pub fn main() -> ExitCode {
    run(Options::parse()).unwrap_or_else(|error| {
        text::log(format_args!("{error:#}"));
        ExitCode::from(FAILED)
    })
}

fn run(options: Options) -> anyhow::Result<ExitCode> {
    daemon::exit_on_termination(if options.once { FAILED.into() } else { 0 })?;
    let transport = Transport::new(options.server()?, options.token_file, options.ca_file);
    let publisher = Publisher::new(Api::new(transport), options.node_name, options.output);
    if options.once {
        once(publisher)
    } else {
        repeat(publisher, options.interval)
    }
}

fn once(mut publisher: Publisher) -> anyhow::Result<ExitCode> {
    let mut backoff = Backoff::starting_at(Duration::from_millis(250));
    let mut attempts = 1;
    let verdict = loop {
        match publisher.sync() {
            Err(error) if attempts < ATTEMPTS => backoff.wait_after(&error),
            result => break result?,
        }
        attempts += 1;
    };
    text::log(&verdict);
    Ok(match verdict {
        Verdict::Publish(_) => ExitCode::SUCCESS,
        Verdict::Withhold(_) => ExitCode::from(NOTHING_PUBLISHED),
    })
}

fn repeat(mut publisher: Publisher, interval: Duration) -> ! {
    // Soon at first: on a new node the API's service address works only once kube-proxy does.
    let fresh_backoff = Backoff::starting_at(interval.min(Duration::from_secs(1)));
    let mut backoff = fresh_backoff;
    let mut log = ChangeLog::default();
    loop {
        match publisher.sync() {
            Ok(verdict) => {
                log.note(verdict.to_string());
                backoff = fresh_backoff;
                thread::sleep(backoff::jittered(interval));
            }
            Err(error) => {
                log.note(format!("{error:#}; will keep trying"));
                backoff.wait_after(&error);
            }
        }
    }
}
