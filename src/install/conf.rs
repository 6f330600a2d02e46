//! A network config on its way into the runtime's directory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::step::{Reporter, Step};
use crate::config::file::{self, Object, UnknownKey};
use crate::config::{MAX_CONFIG, listing};
use crate::files::managed;
use crate::text;

/// A config that is valid.
pub struct Conf {
    path: PathBuf,
    text: String,
    unknown_keys: Vec<UnknownKey>,
}

impl Conf {
    pub fn load(path: &Path) -> Result<Self> {
        let text = text::read_file(path, MAX_CONFIG)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let unknown_keys =
            validate(path, &text).with_context(|| format!("cannot install {}", path.display()))?;
        let path = path.to_owned();
        Ok(Self {
            path,
            text,
            unknown_keys,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Writes plain UTF-8, however the file was saved: runtimes read nothing else.
    pub fn place(&self, conf_dir: &Path, report: Reporter) -> Result<()> {
        let path = conf_dir.join(self.path.file_name().unwrap_or_default());
        if managed::ensure(&path, self.text.as_bytes(), 0o644)? {
            report(Step::installed(&path));
        }
        for UnknownKey { parent, key, .. } in &self.unknown_keys {
            report(Step::Remark(format!(
                "{parent}.{key} is not a key that podlease reads"
            )));
        }
        if let Some(first) = listing::configs(conf_dir)?
            .first()
            .filter(|it| **it != path)
        {
            report(Step::Remark(format!(
                "{} comes first, and a Kubernetes runtime uses only the first config",
                first.display()
            )));
        }
        Ok(())
    }
}

/// Gives the keys that nothing reads. What the `podCIDRFile` holds today is not the config's fault.
fn validate(path: &Path, text: &str) -> Result<Vec<UnknownKey>> {
    ensure!(
        listing::is_config(path),
        "runtimes load only files that end in .conflist, .conf or .json"
    );
    let networks = file::parse(text)?;
    ensure!(
        !networks.is_empty(),
        "no plugin in it has the ipam.type \"podlease\" or \"host-local\""
    );

    // A runtime goes by the name alone to tell a list from a single plugin.
    let is_list = Object::parse(text)?.get("plugins").is_given();
    match (is_list, path.extension().is_some_and(|it| it == "conflist")) {
        (true, false) => bail!("it has a list of plugins, so its name must end in .conflist"),
        (false, true) => bail!("it has no list of plugins, so its name must end in .conf"),
        _ => {}
    }

    let mut unknown_keys = Vec::new();
    for network in networks {
        ensure!(!network.plugin_type.is_empty(), "a plugin has no \"type\"");
        network.ipam?;
        unknown_keys.extend(network.unknown_keys);
    }
    Ok(unknown_keys)
}
