//! What the runtime's list of sandboxes lets the agent free. Being unlisted is only an absence of
//! evidence, so all else must agree: whose lease it is, signs of life, and time.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use super::free::{Grounds, MAX_STEP};
use super::grace::Ages;
use super::in_use::belongs_to_node;
use super::presence::{Why, ran_on_this_node};
use super::{Judged, List, Reclaim, State, Verdict};
use crate::cni::{AttachmentId, Starter};
use crate::facts::{Address, Attachment, Cached, Namespace, Observation, Origin};

/// The sandboxes that the kubelet's runtime lists, in any state.
pub struct Listing {
    pub list: List,
    /// The node's uptime when the list was asked for.
    pub asked: Duration,
    /// Whether it names the agent's own pod, and so is known to be from the kubelet's runtime.
    pub names_own_pod: bool,
    /// cri-dockerd passes no uid with an ADD.
    pub is_of_docker: bool,
}

/// One network, as the agent has just seen it.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub entries: &'a BTreeMap<IpAddr, Judged>,
    pub observation: &'a Observation,
    pub reclaim: Reclaim,
    /// Whether this is the network that the runtime uses for pods.
    pub is_pod_network: bool,
}

/// What the leases of all networks say beside a list.
pub struct Witnesses {
    /// The unlisted containers that have a live lease.
    running: BTreeSet<String>,
    /// The pods' namespaces that no lease accounts for, if the runtime may have lost its state.
    /// Each may then be that of an unlisted pod which hides its address.
    unaccounted: Unaccounted,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unaccounted {
    None,
    /// Each is at a path, so it is not that of a lease which is known to have had another.
    OnlyNamed,
    Any,
}

impl Witnesses {
    /// `None` if the list may be that of another runtime than the kubelet's.
    pub fn hear(listing: &Listing, networks: &[Sighting<'_>]) -> Option<Self> {
        let (mut running, mut kubelets) = (BTreeSet::new(), Vec::new());
        for network in networks {
            let live = network.entries.values().filter(|judged| is_live(judged));
            for attachment in live.filter_map(|judged| judged.entry.attachment()) {
                if !listing.list.has(&attachment.id) {
                    running.insert(attachment.id.container.clone());
                }
                if is_kubelets(attachment, listing, network) {
                    kubelets.push(&attachment.id);
                }
            }
        }
        if !listing.names_own_pod && misses_every(&listing.list, kubelets.iter().copied()) {
            return None;
        }
        let unaccounted = match kubelets.iter().all(|owner| listing.list.has(owner)) {
            true => Unaccounted::None,
            false => unaccounted(networks),
        };
        Some(Self {
            running,
            unaccounted,
        })
    }
}

/// The agent's occasion, for one network.
#[derive(Clone, Copy)]
pub struct Sandboxes<'a> {
    pub listing: &'a Listing,
    pub witnesses: &'a Witnesses,
    pub ages: &'a Ages,
    pub grace: Duration,
    pub is_pod_network: bool,
    /// Such a config may have been meant to forbid freeing.
    pub has_invalid_config: bool,
}

/// What a list says of one lease.
enum Finding {
    Forgotten(Grounds),
    /// It will be forgotten, if a list that is asked for after this uptime still omits it.
    InGrace(Duration),
    /// It may be that of a namespace which no other lease accounts for.
    MayBeHidden,
}

/// What the agent has to do in one network.
#[derive(Debug, Default, PartialEq)]
pub struct Sweep {
    /// The addresses of the attachments to free now.
    pub step: BTreeSet<IpAddr>,
    /// How many leases there are to free, in this step and later ones.
    pub forgotten: usize,
    /// The uptime after which the next lease's grace is over.
    pub next: Option<Duration>,
    /// How many are kept only because the runtime may have lost its state.
    pub may_be_hidden: usize,
    /// Those that are marked as dead, and have host ports that only an ADD can remove.
    pub left_to_add: BTreeSet<AttachmentId>,
}

impl Sandboxes<'_> {
    pub fn sweep(&self, network: &Sighting<'_>) -> Sweep {
        let mut sweep = Sweep::default();
        // Those that an earlier step could not free come last, or they would fill every step.
        let marked = |is_marked| {
            let all = network.entries.values();
            all.filter(move |judged| (judged.verdict == Verdict::MarkedDead) == is_marked)
        };
        for judged in marked(false).chain(marked(true)) {
            let Some(attachment) = judged.entry.attachment() else {
                continue;
            };
            let cached = network.observation.cache.get(&attachment.id);
            let is_left_to_add = attachment.is_marked_dead
                && cached.is_some_and(Cached::may_have_ports)
                && !(network.observation.caller).is_after(attachment.boot.as_ref());
            match self.finding(judged, network) {
                Some(Finding::Forgotten(_)) if is_left_to_add => {
                    sweep.left_to_add.insert(attachment.id.clone());
                }
                Some(Finding::Forgotten(_)) => {
                    sweep.forgotten += 1;
                    if sweep.step.len() < MAX_STEP {
                        sweep.step.extend(&attachment.addresses);
                    }
                }
                Some(Finding::InGrace(end)) => {
                    sweep.next = Some(sweep.next.map_or(end, |next| next.min(end)));
                }
                Some(Finding::MayBeHidden) => sweep.may_be_hidden += 1,
                None => {}
            }
        }
        sweep
    }

    pub(super) fn grounds(&self, judged: &Judged, network: &Sighting<'_>) -> Option<Grounds> {
        match self.finding(judged, network)? {
            Finding::Forgotten(grounds) => Some(grounds),
            Finding::InGrace(_) | Finding::MayBeHidden => None,
        }
    }

    /// Whether a lease that nothing shows dead or alive is a leak. `None` if that cannot be told.
    pub(super) fn has_leaked(&self, judged: &Judged, network: &Sighting<'_>) -> Option<bool> {
        let attachment = judged.entry.attachment()?;
        // Among the pods' leases, one that is not the kubelet's is a reservation.
        let is_reserved =
            network.is_pod_network && !has_shape_of_sandbox_id(&attachment.id.container);
        match self.finding(judged, network) {
            Some(Finding::Forgotten(_)) => {
                let survey = network.observation.survey.as_deref();
                (!judged.may_be_live_unseen(survey)).then_some(true)
            }
            _ => (self.listing.list.has(&attachment.id) || is_reserved).then_some(false),
        }
    }

    /// `None` for a lease that stays, whatever the list says.
    fn finding(&self, judged: &Judged, network: &Sighting<'_>) -> Option<Finding> {
        let attachment = (judged.entry.attachment()).filter(|_| judged.entry.is_owned_lease())?;
        if self.listing.list.has(&attachment.id)
            || network.reclaim == Reclaim::Never
            || self.has_invalid_config
            || !is_kubelets(attachment, self.listing, network)
        {
            return None;
        }
        let grounds = if judged.verdict.state() == State::Stale {
            Grounds::Stale
        } else if network.reclaim != Reclaim::Auto
            || network.observation.caller.may_share_filesystem
            || !judged.is_unproven()
            || self.witnesses.running.contains(&attachment.id.container)
        {
            return None;
        } else if self.witnesses.unaccounted >= could_hide_in(judged, network.observation)? {
            return Some(Finding::MayBeHidden);
        } else {
            Grounds::Unlisted
        };
        let mut end = Duration::ZERO;
        for &address in &attachment.addresses {
            if let Some(file) = network.entries.get(&address)?.entry.file() {
                end = end.max(
                    self.ages
                        .end_of_grace(address, &attachment.id, file, self.grace)?,
                );
            }
        }
        Some(match self.listing.asked > end {
            true => Finding::Forgotten(grounds),
            false => Finding::InGrace(end),
        })
    }
}

/// From which kind on the unaccounted namespaces may include this lease's. `None` if the look for
/// its own namespace or its address failed.
fn could_hide_in(judged: &Judged, observation: &Observation) -> Option<Unaccounted> {
    let cached = observation.cache.get(judged.entry.owner()?);
    let survey = observation.survey.as_ref()?;
    if cached.is_some_and(|cached| cached.unread.is_some())
        || !(survey.saw_all_processes && survey.saw_all_links)
    {
        return None;
    }
    let at_cached_path = cached.and_then(|cached| cached.netns.as_ref());
    let at_cached_path = at_cached_path.map(|path| observation.paths.get(path));
    match (&judged.verdict, at_cached_path) {
        (Verdict::CannotTell(_, Why::Failed(_) | Why::Hidden), _) => None,
        (_, Some(None | Some(Err(_)))) => None,
        (Verdict::TakenOver | Verdict::NoSandbox, Some(_)) => Some(Unaccounted::Any),
        _ => Some(Unaccounted::OnlyNamed),
    }
}

/// Whether the runtime of this node's kubelet would list the attachment for as long as it knew it.
fn is_kubelets(attachment: &Attachment, listing: &Listing, network: &Sighting<'_>) -> bool {
    let observation = network.observation;
    let cached = observation.cache.get(&attachment.id);
    let survey = observation.survey.as_deref();
    if !observation.caller.is_after(attachment.boot.as_ref())
        && !survey.is_some_and(|survey| ran_on_this_node(attachment, survey))
    {
        return false;
    }
    let seems_so = network.is_pod_network && has_shape_of_sandbox_id(&attachment.id.container);
    let pod = observation.pod_of(attachment);
    if pod.is_some_and(|pod| pod.is_of_old_podman()) {
        // So are cri-dockerd's arguments for a pod with its namespace's name. It gives a process's
        // namespace, which podman never does.
        let noted = attachment.sandbox.as_ref().map(|sandbox| &sandbox.path);
        let path = noted.or(cached.and_then(|cached| cached.netns.as_ref()));
        return path.is_some_and(|path| path.starts_with("/proc/"))
            || listing.is_of_docker && seems_so;
    }
    match (attachment.starter).or(cached.and_then(|cached| cached.starter)) {
        Some(starter) => starter == Starter::Kubelet,
        None if cached.is_some_and(|cached| cached.unread.is_some()) => false,
        // 0.1.0 noted the pod, and each of the kubelet's has a namespace.
        None => match pod {
            Some(pod) => seems_so && !pod.namespace.is_empty(),
            None => seems_so && attachment.origin == Some(Origin::TakenOver),
        },
    }
}

/// containerd, CRI-O and Docker all give a sandbox 64 hex digits. People who reserve an address by
/// hand give a word.
pub(super) fn has_shape_of_sandbox_id(id: &str) -> bool {
    id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn unaccounted(networks: &[Sighting<'_>]) -> Unaccounted {
    let (mut inodes, mut addresses) = (BTreeSet::new(), BTreeSet::new());
    for network in networks {
        for (&address, judged) in network.entries.iter().filter(|(_, judged)| is_live(judged)) {
            addresses.insert(address);
            if let Verdict::Present(path) = &judged.verdict {
                let found = network.observation.paths.get(path).into_iter().flatten();
                let noted = judged
                    .entry
                    .attachment()
                    .and_then(|own| own.sandbox.as_ref());
                let identities = (found.flat_map(|found| &found.namespaces))
                    .chain(noted.map(|sandbox| &sandbox.identity));
                inodes.extend(identities.map(|identity| identity.inode));
            }
        }
    }
    // One that shows an address, as a container of Docker's does, is not hiding it.
    let is_shown = |address: &Address| {
        addresses.contains(&address.ip) || address.is_connected && !is_link_local(address.ip)
    };
    let is_accounted = |namespace: &Namespace| {
        let inode = namespace.sandbox.as_ref().map(|found| found.identity.inode);
        inode.is_some_and(|inode| inodes.contains(&inode))
            || namespace.addresses.iter().flatten().any(is_shown)
    };
    // All networks share one survey.
    let survey = networks
        .first()
        .and_then(|network| network.observation.survey.as_deref());
    let Some(survey) = survey.filter(|survey| survey.hidden.is_empty()) else {
        return Unaccounted::Any;
    };
    let pods = survey
        .namespaces
        .iter()
        .filter(|found| belongs_to_node(found));
    let kinds = pods
        .filter(|pod| !is_accounted(pod))
        .map(|pod| match pod.has_name {
            true => Unaccounted::OnlyNamed,
            false => Unaccounted::Any,
        });
    kinds.max().unwrap_or(Unaccounted::None)
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}

fn is_live(judged: &Judged) -> bool {
    judged.verdict.state() == State::Live
}

/// Whether there are `live` attachments and the list names none. It is then a list of something
/// else, or is from a runtime that has lost its memory.
pub fn misses_every<'a>(list: &List, live: impl IntoIterator<Item = &'a AttachmentId>) -> bool {
    let mut live = live.into_iter().peekable();
    live.peek().is_some() && !live.any(|it| list.has(it))
}
