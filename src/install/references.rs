//! Which IPAM plugins a node's configs call: today's, and those saved for the DEL of running pods.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::cni::Version;
use crate::config::MAX_CONFIG;
use crate::config::file::{Caller, Object, version_of};
use crate::config::listing::{entries, with_nested};
use crate::files::occupant::HOST_LOCAL;
use crate::text;

/// More than the deepest in use: a saved result, its list, Multus, and a delegate's list.
const MAX_WRAPPERS: usize = 8;

/// One call of podlease or host-local.
pub struct Reference {
    pub plugin: String,
    /// `None` if podlease does not know it either.
    pub version: Option<Version>,
    is_beyond_host_local: bool,
}

impl Reference {
    /// Whether this works only for as long as the host-local in question is podlease.
    pub fn defeats_host_local(&self) -> bool {
        self.plugin == HOST_LOCAL && self.is_beyond_host_local
    }
}

/// The references of each file. Under `cache_dir`, libcni saves configs in `results`, and flannel
/// and Multus in directories of their own. Multus and cri-dockerd have libcni keep its `results`
/// inside theirs.
pub fn on_node(conf_dirs: &[&Path], cache_dir: &Path) -> Result<Vec<(PathBuf, Vec<Reference>)>> {
    let mut files = Vec::new();
    for dir in conf_dirs {
        files.extend(with_nested(dir)?);
    }
    for own in entries(cache_dir)? {
        let results = own.join("results");
        for dir in [own, results].iter().filter(|dir| dir.is_dir()) {
            files.extend(entries(dir)?);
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

/// What no runtime could use calls nothing.
pub fn in_text(text: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    collect_from_text(text, MAX_WRAPPERS, &mut found);
    found
}

/// `text` is a config or, as Multus saves them, a list of configs.
fn collect_from_text(text: &str, depth: usize, found: &mut Vec<Reference>) {
    // As the plugins of a list, both shapes are read alike.
    let list = match text.trim_start().starts_with('[') {
        true => &format!(r#"{{"plugins":{text}}}"#),
        false => text,
    };
    if let Ok(config) = Object::parse(list) {
        collect(config, None, depth, found);
    }
}

/// Adds the reference that `config` makes itself, and those of the configs that it wraps. A plugin
/// is called with the version of its list.
fn collect(config: Object<'_>, of_list: Option<Version>, depth: usize, found: &mut Vec<Reference>) {
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    let version = of_list.or(version_of(&config).ok());
    // The list that `collect_from_text` makes up has no name, and passes no version on.
    let of_plugins = version.filter(|_| config.get("name").is_given());
    for (key, of_list) in [("plugins", of_plugins), ("delegates", None)] {
        let Ok(items) = config.get(key).items() else {
            continue;
        };
        for item in items {
            if let Ok(Some(inner)) = item.object() {
                collect(inner, of_list, depth, found);
            }
        }
    }
    // libcni's `config` and Multus's `Bytes` are Go byte slices, which JSON holds as base64.
    for key in ["config", "Bytes"] {
        if let Ok(Some(encoded)) = config.get(key).string()
            && let Ok(bytes) = BASE64_STANDARD.decode(&*encoded)
        {
            collect_from_text(&text::decode(bytes), depth, found);
        }
    }
    if let Ok(Some(caller)) = Caller::of(config) {
        found.push(Reference {
            is_beyond_host_local: caller.is_beyond_host_local(),
            plugin: caller.ipam_type,
            version,
        });
    }
}
