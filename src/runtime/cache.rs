//! libcni's cache. It keeps the config, arguments and result of each ADD until the DEL, so a leak
//! leaves its file too.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cni::{Args, AttachmentId};
use crate::facts::{Cached, HostPorts};
use crate::node::{self, Watchdog};
use crate::text;

/// libcni's default, Multus's and cri-dockerd's.
const DIRECTORIES: [&str; 3] = [
    "/var/lib/cni/results",
    "/var/lib/cni/multus/results",
    "/var/lib/cni/cache/results",
];

/// Room for the largest config in base64, and for a mapping of every port.
const MAX_FILE: usize = 32 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    pub container_id: String,
    pub if_name: String,
    network_name: String,
    /// From libcni 1.2.
    netns: Option<String>,
    /// The whole list of plugins, in base64.
    config: String,
    cni_args: Option<Vec<[String; 2]>>,
    #[serde(default)]
    capability_args: Value,
    #[serde(default)]
    result: Value,
}

impl Saved {
    /// Only a power cut tears such a file, and the rules that it stood for are then gone too.
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn cni_args(&self) -> String {
        let pairs = self.cni_args.iter().flatten().map(|pair| pair.join("="));
        Vec::from_iter(pairs).join(";")
    }

    /// The config that libcni would give to each `portmap` in the list that has ports to remove.
    pub fn portmap_configs(&self) -> Vec<Value> {
        let list = BASE64_STANDARD.decode(&self.config).unwrap_or_default();
        let list: Value = serde_json::from_str(&text::decode(list)).unwrap_or_default();
        let plugins = list["plugins"].as_array().into_iter().flatten();
        let mappings = &self.capability_args["portMappings"];
        let complete = |plugin: &Value| {
            let mut config = plugin.clone();
            if plugin["capabilities"]["portMappings"] == true && !mappings.is_null() {
                config["runtimeConfig"] = json!({"portMappings": mappings});
            }
            // The runtime may have settled on another version than the list's first.
            let mut versions = [&self.result, &list]
                .into_iter()
                .map(|it| &it["cniVersion"]);
            config["cniVersion"] = versions.find(|it| it.is_string()).cloned().into();
            config["name"] = self.network_name.clone().into();
            config["prevResult"] = self.result.clone();
            config
        };
        let has_ports = |config: &Value| !config["runtimeConfig"]["portMappings"][0].is_null();
        let portmaps = plugins.filter(|plugin| plugin["type"] == "portmap");
        portmaps.map(complete).filter(has_ports).collect()
    }
}

/// Whether there is a cache, if the kernel knows without asking a filesystem. It can from Linux 5.12.
pub fn has_cache() -> Option<bool> {
    let mut answer = Some(false);
    for directory in DIRECTORIES {
        match openat2(
            CWD,
            directory,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::CACHED,
        ) {
            Ok(_) => return Some(true),
            Err(Errno::NOENT) => {}
            Err(_) => answer = None,
        }
    }
    answer
}

/// Whether this caller is sure to see no cache at all.
pub fn sees_no_cache(watchdog: &mut Watchdog) -> bool {
    let directories = DIRECTORIES.map(Path::new);
    let found = watchdog.each(&directories, |index| directories[index].try_exists());
    found.iter().all(|it| *it == Ok(false))
}

/// What the cache says of each of `wanted`, which are attachments with their networks.
pub fn look_up(watchdog: &mut Watchdog, wanted: &[(&str, &AttachmentId)]) -> Vec<Cached> {
    let mut all = vec![Cached::default(); wanted.len()];
    let directories = DIRECTORIES.map(Path::new);
    let directories = if wanted.is_empty() {
        &[][..]
    } else {
        &directories
    };
    let found = watchdog.each(directories, |index| {
        let directory = Directory::list(directories[index])?;
        let summary = |&(network, owner): &(&str, &AttachmentId)| directory.summary(network, owner);
        let summaries = wanted.iter().map(summary).enumerate();
        Ok(Vec::from_iter(
            summaries.filter(|(_, it)| *it != Cached::default()),
        ))
    });
    for (directory, found) in directories.iter().zip(found) {
        let found = found.unwrap_or_else(|error| {
            let unread = unread(directory, &error);
            (0..wanted.len())
                .map(|index| (index, unread.clone()))
                .collect()
        });
        for (index, found) in found {
            let cached = &mut all[index];
            cached.netns = cached.netns.take().or(found.netns);
            cached.pod = cached.pod.take().or(found.pod);
            cached.starter = cached.starter.max(found.starter);
            if cached.host_ports == HostPorts::None {
                cached.host_ports = found.host_ports;
            }
        }
    }
    all
}

/// Every file of one attachment.
pub(super) fn read(network: &str, owner: &AttachmentId) -> io::Result<Vec<Saved>> {
    let mut all = Vec::new();
    for directory in DIRECTORIES {
        all.extend(Directory::list(Path::new(directory))?.read(network, owner)?);
    }
    Ok(all)
}

fn unread(directory: &Path, error: &dyn std::fmt::Display) -> Cached {
    Cached::unread(format!("cannot read {}: {error}", directory.display()))
}

struct Directory<'a> {
    path: &'a Path,
    names: BTreeSet<String>,
}

impl<'a> Directory<'a> {
    fn list(path: &'a Path) -> io::Result<Self> {
        use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let names = match fs::read_dir(path) {
            Err(it) if matches!(it.kind(), NotFound | NotADirectory) => BTreeSet::new(),
            // An ordinary user's runtime keeps nothing in root's cache.
            Err(it) if it.kind() == PermissionDenied && !node::is_root() => BTreeSet::new(),
            entries => entries?
                .map(|entry| entry.map(name))
                .collect::<Result<_, _>>()?,
        };
        Ok(Self { path, names })
    }

    fn read(&self, network: &str, owner: &AttachmentId) -> io::Result<Vec<Saved>> {
        let ifname = owner.ifname.as_deref().unwrap_or_default();
        let start = format!("{network}-{}-{ifname}", owner.container);
        let names = self.names.range(start.clone()..);
        let mut all = Vec::new();
        for name in names.take_while(|name| name.starts_with(&start)) {
            match text::read_file(&self.path.join(name), MAX_FILE) {
                Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {}
                text => all.extend(Saved::parse(&text?)),
            }
        }
        // Names and ids have hyphens too, so the file's name does not settle whose it is.
        all.retain(|it: &Saved| {
            (it.network_name == network && it.container_id == owner.container)
                && owner
                    .ifname
                    .as_ref()
                    .is_none_or(|ifname| *ifname == it.if_name)
        });
        Ok(all)
    }

    fn summary(&self, network: &str, owner: &AttachmentId) -> Cached {
        let all = match self.read(network, owner) {
            Ok(all) => all,
            Err(error) => return unread(self.path, &error),
        };
        let has_ports = all.iter().any(|it| !it.portmap_configs().is_empty());
        let starter = |it: &Saved| Args(&it.cni_args()).starter(&it.container_id);
        Cached {
            pod: all.iter().find_map(|it| Args(&it.cni_args()).pod()),
            starter: all.iter().map(starter).max(),
            netns: all
                .into_iter()
                .filter_map(|it| it.netns)
                .find(|it| it.starts_with('/')),
            host_ports: if has_ports {
                HostPorts::Open
            } else {
                HostPorts::None
            },
        }
    }
}
