//! How far the kubelet got with a pod, as its events and the runtimes' errors tell.

use crate::cluster::objects::Event;

/// How containerd, CRI-O and cri-dockerd say that the CNI plugins failed.
const NETWORK_FAILED: [&str; 3] = [
    "failed to setup network",
    "failed to create pod network",
    "failed to set up sandbox container",
];
/// The errors of host-local and podlease that mean a full pool.
const POOL_FULL: [&str; 2] = ["no IP addresses available", "has reached maxLeases"];
/// Their other refusals.
const REFUSED: [&str; 5] = [
    "failed to allocate",
    "Could not allocate IP in range",
    "cannot claim an address",
    "podCIDRFile",
    "no IP ranges specified",
];

pub enum Step<'a> {
    /// It has not come to the sandbox, or failed at a part of it other than the network.
    BeforeNetwork(&'a Event),
    Network(&'a Event),
    /// It is at the containers, so there is a sandbox with an address.
    AfterNetwork(&'a Event),
}

impl<'a> Step<'a> {
    /// `events` has the latest last.
    pub fn latest(events: &'a [Event]) -> Option<Self> {
        events.iter().rev().find_map(Self::of)
    }

    fn of(event: &'a Event) -> Option<Self> {
        let is_of_network = mentions(&event.message, &NETWORK_FAILED) || is_refusal(&event.message);
        Some(match &*event.reason {
            "FailedCreatePodSandBox" if is_of_network => Self::Network(event),
            "NetworkNotReady" => Self::Network(event),
            "FailedCreatePodSandBox" | "FailedMount" | "FailedAttachVolume" | "FailedMapVolume" => {
                Self::BeforeNetwork(event)
            }
            "Pulling" | "Pulled" | "Created" | "Started" | "Failed" | "BackOff" => {
                Self::AfterNetwork(event)
            }
            _ => return None,
        })
    }
}

fn mentions(error: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|it| error.contains(it))
}

pub fn is_full_pool(error: &str) -> bool {
    mentions(error, &POOL_FULL)
}

pub fn is_refusal(error: &str) -> bool {
    is_full_pool(error) || mentions(error, &REFUSED)
}
