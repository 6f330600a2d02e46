//! Which IPAM plugins a node's configs call: today's, and those saved for the DEL of running pods.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::bin_dir::HOST_LOCAL;
use super::listing::{configs, entries};
use crate::config::MAX_CONFIG;
use crate::text;

/// One `ipam` object.
pub struct Reference {
    pub plugin: String,
    has_pod_cidr_file: bool,
}

impl Reference {
    /// Whether this works only for as long as the host-local in question is podlease.
    pub fn defeats_host_local(&self) -> bool {
        self.plugin == HOST_LOCAL && self.has_pod_cidr_file
    }
}

/// The references of each file. Under `cache_dir`, libcni saves configs in `results`, and flannel
/// and Multus in directories of their own.
pub fn on_node(conf_dir: &Path, cache_dir: &Path) -> Result<Vec<(PathBuf, Vec<Reference>)>> {
    let mut files = configs(conf_dir)?;
    for dir in entries(cache_dir)? {
        if dir.is_dir() {
            files.extend(entries(&dir)?);
        }
    }
    files.retain(|file| file.is_file());
    let read = |file: PathBuf| {
        let found = match text::read_file(&file, MAX_CONFIG) {
            Ok(text) => in_text(&text),
            // A pod has just gone; or it is a program, as some distributions keep theirs here.
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::FileTooLarge) => vec![],
            Err(e) => return Err(e).with_context(|| format!("cannot read {}", file.display())),
        };
        Ok((file, found))
    };
    files.into_iter().map(read).collect()
}

/// What is not JSON calls nothing: no runtime could use it either.
pub fn in_text(text: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    collect(&serde_json::from_str(text).unwrap_or_default(), &mut found);
    found
}

/// Looks at every depth, since each caller wraps configs in its own way.
fn collect(value: &Value, found: &mut Vec<Reference>) {
    let ipam = field(value, "ipam");
    let default = (text_field(value, "type") == Some("flannel")).then_some(HOST_LOCAL);
    if let Some(plugin) = text_field(ipam, "type").or(default) {
        found.push(Reference {
            plugin: plugin.to_owned(),
            has_pod_cidr_file: text_field(ipam, "podCIDRFile").is_some(),
        });
    }
    // libcni's `config` and Multus's `Bytes` are Go byte slices, which JSON holds as base64.
    for key in ["config", "bytes"] {
        if let Some(Ok(bytes)) = text_field(value, key).map(|text| BASE64_STANDARD.decode(text)) {
            found.extend(in_text(&text::decode(bytes)));
        }
    }
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
        Value::Object(fields) => fields.values().for_each(|item| collect(item, found)),
        _ => {}
    }
}

/// Ignores case, as Go does.
pub fn field<'a>(value: &'a Value, name: &str) -> &'a Value {
    let mut fields = value.as_object().into_iter().flatten();
    let found = fields.find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn text_field<'a>(value: &'a Value, name: &str) -> Option<&'a str> {
    field(value, name).as_str().filter(|text| !text.is_empty())
}
