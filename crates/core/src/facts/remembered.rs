//! Which pod last had which address, for `sticky`. It is only ever a preference.

use std::hash::Hasher;
use std::net::IpAddr;

use siphasher::sip::SipHasher13;

use crate::cni::{AttachmentId, Pod};

/// How many addresses are remembered of those that are leased, and as many of those that are free.
pub const MAX_REMEMBERED: usize = 1024;

/// One interface of whichever pod has a certain namespace and name. It is stored.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodKey(pub u64);

impl PodKey {
    pub fn of(pod: Option<&Pod>, owner: &AttachmentId) -> Option<Self> {
        let mut hasher = SipHasher13::new();
        for part in [&pod?.namespace, &pod?.name, owner.ifname.as_ref()?] {
            hasher.write(part.as_bytes());
            hasher.write(&[0]);
        }
        Some(Self(hasher.finish()))
    }
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Memory {
    pub address: IpAddr,
    pub pod: PodKey,
    /// Noted already at the ADD, since a pod that leaks or loses its node has no DEL.
    pub is_leased: bool,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Remember {
    /// With no key, the addresses are nobody's from now on.
    Leased(Option<PodKey>, Vec<IpAddr>),
    Freed(PodKey, Vec<IpAddr>),
}

/// Each address once. The one that was leased or freed longest ago comes first.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Remembered(pub Vec<Memory>);

impl Remembered {
    pub fn of(&self, pod: PodKey) -> impl Iterator<Item = IpAddr> {
        self.0
            .iter()
            .filter(move |it| it.pod == pod)
            .map(|it| it.address)
    }

    /// The longest-free first, and last those that are not known to be free.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let those = |is_leased| self.0.iter().filter(move |it| it.is_leased == is_leased);
        those(false).chain(those(true)).map(|it| it.address)
    }

    /// Tells whether it has forgotten any other address.
    pub fn note(&mut self, news: &Remember) -> bool {
        let (pod, mut addresses, is_leased) = match news {
            Remember::Leased(pod, addresses) => (*pod, addresses.clone(), true),
            Remember::Freed(pod, addresses) => (Some(*pod), addresses.clone(), false),
        };
        let own = Vec::from_iter(pod.into_iter().flat_map(|it| self.of(it)));
        if !is_leased && !own.is_empty() {
            // A late DEL must not displace what its successor has had since.
            addresses.retain(|it| own.contains(it));
        }
        self.0.retain(|it| !addresses.contains(&it.address));
        let Some(pod) = pod else { return false };
        let others = self.0.len();
        self.0.retain(|it| !is_leased || it.pod != pod);
        let alike = self.0.iter().filter(|it| it.is_leased == is_leased).count();
        addresses.truncate(MAX_REMEMBERED);
        let mut excess = (alike + addresses.len()).saturating_sub(MAX_REMEMBERED);
        self.0.retain(|it| {
            let goes = it.is_leased == is_leased && excess > 0;
            excess -= usize::from(goes);
            !goes
        });
        let has_forgotten = self.0.len() < others;
        self.0.extend(addresses.into_iter().map(|address| Memory {
            address,
            pod,
            is_leased,
        }));
        has_forgotten
    }
}
