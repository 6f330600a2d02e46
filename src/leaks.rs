//! Which leases have leaked, by the runtime's list. A command has that list only in the agent's
//! container, where it asks through the agent's program.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use podlease_core::look::{LIST_ARGUMENT, ListedSandboxes};

use crate::cni::AttachmentId;
use crate::inventory::{Choice, Inventory, Scope, Snapshot};
use crate::look::PodNetwork;
use crate::rules::{Ages, Clock, Leaks, Listing, OMITTED_FOR, Sandboxes, Sighting, Witnesses};
use crate::{kernel, text};

/// The chart gives the agent's grace in this variable, so that the commands beside it have the same.
pub const GRACE_VARIABLE: &str = "PODLEASE_GRACE";
pub const DEFAULT_GRACE: &str = "10m";

/// By lease directory.
#[derive(Default)]
pub struct NodeLeaks(BTreeMap<PathBuf, Leaks>);

impl NodeLeaks {
    /// For a command that has no flag for the grace.
    pub fn by_usual_grace() -> Result<Self> {
        let grace = env::var(GRACE_VARIABLE).unwrap_or_else(|_| DEFAULT_GRACE.to_owned());
        let grace = text::duration::parse(&grace).map_err(anyhow::Error::msg);
        Ok(Self::ask_runtime(grace.context(GRACE_VARIABLE)?))
    }

    /// Says on stderr why there is no list, where there should be one.
    pub fn ask_runtime(grace: Duration) -> Self {
        let agent = env::current_exe().map(|own| own.with_file_name("podlease-agent"));
        // Only with the uid of the agent's pod can the kubelet's runtime be told from another.
        let Some(agent) = agent
            .ok()
            .filter(|agent| env::var_os("POD_UID").is_some() && agent.exists())
        else {
            return Self::default();
        };
        let judged = list_by(agent).and_then(|answer| Self::judge(&answer, grace));
        let warn = |error: &anyhow::Error| {
            text::warn(format_args!(
                "going on without the runtime's list: {error:#}"
            ));
        };
        judged.inspect_err(warn).unwrap_or_default()
    }

    /// Keeps only the leaks that a later list omits too. A file's date may be wrong, and a runtime
    /// lists a sandbox only some time after its ADD.
    pub fn confirm(&mut self, grace: Duration) {
        thread::sleep(grace.min(OMITTED_FOR));
        let later = Self::ask_runtime(grace);
        self.0.retain(|dir, leaks| {
            let later = later.0.get(dir);
            let is_confirmed =
                |address: &_| later.is_some_and(|own| own.addresses.contains(address));
            leaks.addresses.retain(is_confirmed);
            later.is_some()
        });
    }

    /// It looks where the agent does, whatever the command is about. A live lease in any network may
    /// speak against the list, and only the runtime's own config directory tells the pod network.
    fn judge(answer: &ListedSandboxes, grace: Duration) -> Result<Self> {
        ensure!(answer.names_own_pod, "it omits the agent's own pod");
        let scope = Scope {
            conf_dir: None,
            data_dir: None,
            network: None,
        };
        let mut inventory = Inventory::find(scope)?;
        inventory.networks.append(&mut inventory.others);
        let choice = Choice::of(scope.conf_dir, true);
        let pod_network = PodNetwork::find(&choice, &inventory.networks);
        let taken = Snapshot::take_all(&inventory.networks, false);
        let snapshots = Vec::from_iter(taken.iter().flat_map(|(_, snapshot)| snapshot));
        let sighting = |snapshot| Snapshot::sighting(snapshot, pod_network.is(snapshot.network));
        let sightings = Vec::from_iter(snapshots.iter().copied().map(sighting));
        let listing = listing(answer);
        let witnesses = Witnesses::hear(&listing, &sightings).context(NAMES_NO_LIVE_LEASE)?;
        let clock = Clock {
            uptime: kernel::uptime(),
            date: Some(kernel::now()),
        };
        let mut leaks = Self::default();
        for (snapshot, sighting) in snapshots.iter().zip(&sightings) {
            let ages = Ages::by_dates(&snapshot.entries, clock);
            let sandboxes = sandboxes((&listing, &witnesses), &ages, grace, snapshot, sighting);
            leaks.note(snapshot, Leaks::by_list(&sandboxes, sighting));
        }
        Ok(leaks)
    }

    pub fn note(&mut self, snapshot: &Snapshot<'_>, leaks: Leaks) {
        self.0.insert(snapshot.network.lease_dir(), leaks);
    }

    pub fn has_list_for(&self, snapshot: &Snapshot<'_>) -> bool {
        self.0.contains_key(&snapshot.network.lease_dir())
    }

    /// Those that `snapshot` still has.
    pub fn of(&self, snapshot: &Snapshot<'_>) -> Leaks {
        let mut leaks = Leaks::proved(&snapshot.entries);
        if let Some(listed) = self.0.get(&snapshot.network.lease_dir()) {
            let forgotten = leaks.undecided.intersection(&listed.addresses);
            leaks.addresses.extend(forgotten);
            (leaks.undecided).retain(|address| listed.undecided.contains(address));
        }
        leaks
    }
}

pub const NAMES_NO_LIVE_LEASE: &str = "it names none of the sandboxes that have live leases";

fn list_by(agent: PathBuf) -> Result<ListedSandboxes> {
    let output = Command::new(agent).arg(LIST_ARGUMENT).output();
    let output = output.context("cannot run podlease-agent")?;
    let complaint = text::decode(output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        complaint.trim().trim_start_matches("podlease: ")
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub fn listing(answer: &ListedSandboxes) -> Listing {
    let of_sandbox = |id: &String| AttachmentId {
        container: id.clone(),
        ifname: None,
    };
    Listing {
        list: answer.sandboxes.iter().map(of_sandbox).collect(),
        asked: answer.asked,
        names_own_pod: answer.names_own_pod,
        is_of_docker: answer.is_of_docker,
    }
}

/// What the rules need in order to put the list to one network.
pub fn sandboxes<'a>(
    (listing, witnesses): (&'a Listing, &'a Witnesses),
    ages: &'a Ages,
    grace: Duration,
    snapshot: &Snapshot<'_>,
    sighting: &Sighting<'_>,
) -> Sandboxes<'a> {
    let mut configs = snapshot.network.configs.iter();
    Sandboxes {
        listing,
        witnesses,
        ages,
        grace,
        is_pod_network: sighting.is_pod_network,
        has_invalid_config: configs.any(|config| config.network.ipam.is_err()),
    }
}
