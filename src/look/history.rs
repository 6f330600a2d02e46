//! What each network's history has gained since the last look.

use std::collections::BTreeMap;
use std::path::PathBuf;

use podlease_core::history::{LogEntry, LogLine};
use serde::{Deserialize, Serialize};

use crate::facts::{Reclaims, Time};
use crate::inventory::Network;
use crate::kernel;
use crate::store::{self, Bookmark};
use crate::text::PrintableJson;

/// After a reboot, pods' ADDs reclaim before the agent has started. What is older is no news.
const NEWS_MILLIS: u64 = 5 * 60 * 1000;

/// A report takes no more once it has so many bytes of lines. The next look goes on from there.
const ENOUGH: usize = 2 << 20;

/// By lease directory.
#[derive(Default, Serialize, Deserialize)]
pub struct Bookmarks(BTreeMap<PathBuf, Reading>);

#[derive(Default, Serialize, Deserialize)]
struct Reading {
    bookmark: Option<Bookmark>,
    is_behind: bool,
    /// Whether all that was there before the agent has been read.
    has_reached_end: bool,
}

impl Bookmarks {
    /// Whether more events might push some that are not yet read out of the history.
    pub fn is_behind(&self, network: &Network) -> bool {
        let reading = self.0.get(&network.lease_dir());
        reading.is_some_and(|reading| reading.is_behind)
    }

    /// Gives the next events as lines of JSON, and the reclaims among them.
    pub fn advance(
        &mut self,
        node: &str,
        networks: &[&Network],
        remarks: &mut Vec<String>,
    ) -> (Vec<u8>, Reclaims) {
        let (mut lines, mut reclaims) = (Vec::new(), Reclaims::default());
        let news_begin = Time::from_millis(kernel::now().millis().saturating_sub(NEWS_MILLIS));
        for Network { name, location, .. } in networks {
            let reading = self.0.entry(store::lease_dir(location)).or_default();
            reading.is_behind = loop {
                let mut bookmark = reading.bookmark;
                let events = match store::history_after(location, &mut bookmark) {
                    Ok(Some(_)) if lines.len() >= ENOUGH => break true,
                    Ok(Some(events)) => events,
                    Ok(None) => {
                        reading.has_reached_end = true;
                        break false;
                    }
                    Err(error) => {
                        remarks.push(format!("network {name}: cannot read the history: {error}"));
                        break false;
                    }
                };
                reading.bookmark = bookmark;
                for event in events {
                    if reading.has_reached_end || event.time >= news_begin {
                        reclaims.note(name, &event);
                    }
                    write_line(&mut lines, node, name, LogEntry::Recorded(event));
                }
            };
        }
        (lines, reclaims)
    }
}

pub fn write_line(lines: &mut Vec<u8>, node: &str, network: &str, entry: LogEntry) {
    let line = LogLine {
        entry,
        node: node.to_owned(),
        network: network.to_owned(),
    };
    // Neither an entry nor memory can refuse.
    let _ = serde_json::to_writer(PrintableJson(&mut *lines), &line);
    lines.push(b'\n');
}
