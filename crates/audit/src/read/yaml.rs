//! A dump in YAML.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Cursor, Read};

use anyhow::{Result, anyhow};
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, Options, UserMessageFormatter};

use super::objects::{EXPECTED, Objects};
use crate::cluster::Cluster;

/// The most that may be read with aliases. They are safe only under a limit on what they expand to,
/// and a cluster's dump can have no such limit. kubectl writes none.
const SMALL: usize = 1 << 20;
/// How many values and keys the aliases of one document may repeat.
const MAX_REPEATED: usize = 50_000;
/// How much text one document may then come to.
const MAX_EXPANDED: usize = 16 << 20;
const MAX_DEPTH: usize = 64;

/// The keys with which an audited object can begin.
const FIRST_KEYS: [&str; 10] = [
    "addressType",
    "apiVersion",
    "endpoints",
    "items",
    "kind",
    "metadata",
    "ports",
    "spec",
    "status",
    "subsets",
];

/// Whether a dump in YAML begins so. Nearly any text is valid YAML, kubectl's errors included.
pub fn begins(start: &str) -> bool {
    let key = start.split(':').next().unwrap_or_default();
    start.starts_with(['#', '-', '%']) || FIRST_KEYS.contains(&key.trim_matches(['"', '\'', ' ']))
}

pub fn read(source: &mut dyn Read) -> Result<Cluster> {
    let mut head = Vec::new();
    source.take(SMALL as u64 + 1).read_to_end(&mut head)?;
    let options = options(head.len() <= SMALL);
    let mut source = WithoutNul(Cursor::new(head).chain(source));
    let mut cluster = Cluster::default();
    for document in serde_saphyr::read_with_options(&mut source, options) {
        let Document(objects) = document.map_err(explain)?;
        cluster.absorb(objects);
    }
    Ok(cluster)
}

/// The parser takes a NUL for the end of its input, and would drop the rest without a word.
struct WithoutNul<R>(R);

impl<R: Read> Read for WithoutNul<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        match buffer[..length].contains(&0) {
            true => Err(io::Error::other(
                "it has a NUL byte, which YAML does not allow",
            )),
            false => Ok(length),
        }
    }
}

fn options(is_small: bool) -> Options {
    let (max_aliases, max_text) = match is_small {
        true => (MAX_REPEATED, MAX_EXPANDED),
        false => (0, usize::MAX),
    };
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: max_aliases,
            max_anchors: max_aliases,
            max_total_scalar_bytes: max_text,
            enforce_alias_anchor_ratio: false,
            max_reader_input_bytes: None,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: MAX_REPEATED,
        },
        // This passes a repeated key on, to `Appended`.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // A node may be called `n`, and a namespace `no`.
        strict_booleans: true,
        with_snippet: false,
    }
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::IOError { cause } => cause.into(),
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            location,
        } => anyhow!(
            "its YAML is nested more than {MAX_DEPTH} deep at line {}",
            location.line()
        ),
        Error::Budget {
            breach: BudgetBreach::Anchors { .. },
            location,
        } => anyhow!(
            "line {} has a YAML anchor, which needs a dump of at most {} MiB with at most \
             {MAX_REPEATED} of them; convert it to JSON",
            location.line(),
            SMALL >> 20,
        ),
        Error::Budget {
            breach: BudgetBreach::ScalarBytes { .. },
            location,
        } => anyhow!(
            "its YAML aliases expand past the limit of {} MiB at line {}",
            MAX_EXPANDED >> 20,
            location.line()
        ),
        error => anyhow!(
            "as YAML, {}",
            error.render_with_formatter(&UserMessageFormatter)
        ),
    }
}

/// The objects of one document.
#[derive(Default)]
struct Document(Cluster);

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, seq: A) -> Result<Self, A::Error> {
        Objects::of(&mut self.0).visit_seq(seq)?;
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, map: A) -> Result<Self, A::Error> {
        let mut appended = Appended {
            map,
            keys: BTreeSet::new(),
            repeated: None,
        };
        loop {
            Objects::of(&mut self.0).visit_map(&mut appended)?;
            // kubectl writes a list's kind after its items, and YAML has no other sign of its end.
            let has = |key| appended.keys.contains(key);
            if has("apiVersion") && has("items") && !has("kind") {
                return Err(de::Error::custom(
                    "it is cut short: a list has items, but no kind",
                ));
            }
            if appended.repeated.is_none() {
                return Ok(self);
            }
            appended.keys.clear();
        }
    }
}

/// The fields of one object after another. `kubectl get -o yaml >>FILE` puts no `---` between them,
/// so an object ends where a key comes again.
struct Appended<A> {
    map: A,
    /// Those of the current object.
    keys: BTreeSet<String>,
    /// The first key of the next object.
    repeated: Option<String>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Appended<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        let key = match self.repeated.take() {
            None => self.map.next_key()?,
            first => first,
        };
        match key {
            Some(key) if self.keys.insert(key.clone()) => {
                seed.deserialize(key.into_deserializer()).map(Some)
            }
            repeated => {
                self.repeated = repeated;
                Ok(None)
            }
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
