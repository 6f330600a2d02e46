//! What each network's history has gained since the last look.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::agent::reclaims::Reclaims;
use crate::facts::{Event, Time};
use crate::inventory::Network;
use crate::node;
use crate::store::{self, Bookmark};
use crate::text::PrintableJson;

/// After a reboot, pods' ADDs reclaim before the agent has started. What is older is no news.
const NEWS_MILLIS: u64 = 5 * 60 * 1000;

/// By lease directory.
#[derive(Default, Serialize, Deserialize)]
pub struct Bookmarks(BTreeMap<PathBuf, Option<Bookmark>>);

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: &'a Event,
    node: &'a str,
    network: &'a str,
}

impl Bookmarks {
    /// Gives the new events as lines of JSON, and the reclaims among them.
    pub fn advance(
        &mut self,
        node: &str,
        networks: &[Network],
        remarks: &mut Vec<String>,
    ) -> (String, Reclaims) {
        let (mut lines, mut reclaims) = (Vec::new(), Reclaims::default());
        let news_begin = Time::from_millis(node::now().millis().saturating_sub(NEWS_MILLIS));
        for Network { name, location, .. } in networks {
            let bookmark = self.0.entry(store::lease_dir(location)).or_default();
            let is_first_reading = bookmark.is_none();
            let events = store::history_after(location, bookmark).unwrap_or_else(|error| {
                remarks.push(format!("network {name}: cannot read the history: {error}"));
                Vec::new()
            });
            for event in &events {
                let line = Line {
                    event,
                    node,
                    network: name,
                };
                // Neither an event nor memory can refuse.
                let _ = serde_json::to_writer(PrintableJson(&mut lines), &line);
                lines.push(b'\n');
                if !is_first_reading || event.time >= news_begin {
                    reclaims.note(name, event);
                }
            }
        }
        (String::from_utf8(lines).unwrap_or_default(), reclaims)
    }
}
