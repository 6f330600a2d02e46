//! Streams a dump into a [`Cluster`], holding one object at a time.

mod json;
mod logs;
mod objects;
mod yaml;

use std::io::{BufReader, Cursor, Read};

use anyhow::{Result, bail};
use podlease_text as text;

use crate::cluster::Cluster;
use logs::WithoutLogs;

/// So much of a dump is enough to tell its format.
const HEAD: u64 = 1 << 14;

/// Reads any number of JSON or YAML documents, each an object, a list object or an array of either.
/// Containers' logs between them are passed over.
pub fn read(source: impl Read) -> Result<Cluster> {
    let mut source = WithoutLogs::new(text::utf8_reader(source));
    let mut head = Vec::new();
    source.by_ref().take(HEAD).read_to_end(&mut head)?;
    let start = String::from_utf8_lossy(&head).trim_start().to_owned();
    let mut source = Cursor::new(head).chain(source);
    if start.is_empty() || start.starts_with(['{', '[']) {
        json::read(BufReader::with_capacity(1 << 16, source))
    } else if yaml::begins(&start) {
        yaml::read(&mut source)
    } else {
        bail!("{}", mistaken_input(&start))
    }
}

/// Says what was given in place of a dump.
fn mistaken_input(start: &str) -> String {
    if start.starts_with("NAME ") || start.starts_with("NAMESPACE ") {
        "it is a table; run kubectl with `-o json`".to_owned()
    } else if start.starts_with("\x1f\u{fffd}") {
        "it is compressed; pipe it through `gzip -dc`".to_owned()
    } else {
        let line = text::clip(start.lines().next().unwrap_or_default(), 200);
        format!("it is not the JSON or YAML from `kubectl get`, but begins: {line}")
    }
}
