//! A network config on its way into the runtime's directory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Declined;
use super::bin_dir::BinDir;
use super::plugins::Supported;
use super::references;
use super::step::{Reporter, Step};
use crate::cni::Version;
use crate::config::file::{self, Chain, Object, UnknownKey};
use crate::config::{MAX_CONFIG, listing};
use crate::files::managed;
use crate::files::occupant::{Occupant, PODLEASE};
use crate::inventory::PluginDirs;
use crate::text;

/// A config that is valid.
pub struct Conf {
    path: PathBuf,
    text: String,
    unknown_keys: Vec<UnknownKey>,
    /// The other programs that it calls, each with the version that it is called with.
    calls: Vec<(String, Version)>,
}

impl Conf {
    pub fn load(path: &Path) -> Result<Self> {
        let text = text::read_file(path, MAX_CONFIG)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let unknown_keys =
            validate(path, &text).with_context(|| format!("cannot install {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            calls: calls_in(&text)?,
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

    /// Declines unless `dir` has each plugin that the config calls.
    pub fn require_plugins(&self, dir: &BinDir) -> Result<()> {
        let dirs = PluginDirs::new(&[dir.path("")]);
        for (name, _) in &self.calls {
            ensure!(
                dir.path(name).symlink_metadata().is_ok()
                    && !name.contains('/')
                    && dirs.unrunnable(name).is_none(),
                Declined(format!(
                    "{} calls {}, which is missing or cannot be run; \
                     install that plugin, or set binDir to where the runtime finds it",
                    self.name().display(),
                    dir.path(name).display()
                ))
            );
        }
        Ok(())
    }

    /// Declines if the runtime would go on using another config, unless that hands pods on.
    pub fn require_first_place(&self, conf_dir: &Path) -> Result<()> {
        let own = conf_dir.join(self.name());
        let files = listing::files(conf_dir)?;
        let Some(first) = files.first().filter(|first| **first < own) else {
            return Ok(());
        };
        let text = file::read_text(first).unwrap_or_default();
        let chains = Chain::all_in(&text).unwrap_or_default();
        let is_multus = chains.first().is_some_and(|chain| chain.multus().is_some());
        // Cilium, when it is chained, writes a copy of the config under an earlier name.
        let is_copy = (references::in_text(&text).iter()).any(|call| call.plugin == PODLEASE);
        ensure!(
            is_multus || is_copy,
            Declined(format!(
                "{} comes before {}, and the runtime uses only the first config; remove it",
                first.display(),
                self.name().display()
            ))
        );
        Ok(())
    }

    /// Declines if a plugin in `dir` lacks the config's version, since no pod could then start.
    /// `replaced` is a name that podlease is about to take.
    pub fn require_version(
        &self,
        dir: &BinDir,
        replaced: Option<&str>,
        node_root: Option<&Path>,
        report: Reporter,
    ) -> Result<()> {
        for (name, version) in &self.calls {
            if name.contains('/')
                || replaced == Some(name)
                || !matches!(dir.occupant(name), Ok(Occupant::Other))
            {
                continue;
            }
            let file = dir.path(name);
            let supported = Supported::by(&file, name, node_root, report);
            if let Some(supported) = supported.filter(|supported| !supported.has(*version)) {
                bail!(Declined(format!(
                    "{} has the cniVersion {version}, which {} lacks ({}), so no pod could start; \
                     lower the cniVersion, or upgrade that plugin",
                    self.name().display(),
                    file.display(),
                    supported.in_words()
                )));
            }
        }
        Ok(())
    }

    fn name(&self) -> &Path {
        Path::new(self.path.file_name().unwrap_or_default())
    }

    /// Writes plain UTF-8, however the file was saved: runtimes read nothing else.
    pub fn place(&self, conf_dir: &Path, report: Reporter) -> Result<()> {
        let path = conf_dir.join(self.name());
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

pub(super) fn calls_in(text: &str) -> Result<Vec<(String, Version)>> {
    let mut calls = Vec::new();
    for chain in Chain::all_in(text)? {
        let programs = chain.plugins.iter().flat_map(file::programs_of);
        let others = programs.filter(|name| name != PODLEASE);
        calls.extend(others.filter_map(|name| Some((name, chain.version.clone().ok()?))));
    }
    Ok(calls)
}

/// Gives the keys that nothing reads. What the `podCIDRFile` holds today is not the config's fault.
pub(super) fn validate(path: &Path, text: &str) -> Result<Vec<UnknownKey>> {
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
