//! Live, stale or unknown. Only proof makes a lease stale, and the clock is never proof.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use nix::errno::Errno;
use serde::Serialize;

use crate::config::Reclaim;
use crate::node::{BootId, Fate, Place, Sandbox, Survey, Vantage};
use crate::store::{Holder, Origin, Record, Witness};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Live,
    Stale,
    Unknown,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Live => "live",
            Self::Stale => "stale",
            Self::Unknown => "unknown",
        })
    }
}

/// A state with its reason, which `Display` words for people.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    SandboxExists(String),
    AddressInUse(IpAddr, Place),

    EarlierBoot,
    SandboxGone(String),
    NoOwner,

    TakenOver,
    NoSandbox,
    OutOfSight(String),
    HeldFromElsewhere,
    OddEntry,
    Unreadable(Errno),
    /// It would be stale, but for this.
    Spared(Box<Verdict>, &'static str),
}

impl Verdict {
    pub fn state(&self) -> State {
        match self {
            Self::SandboxExists(_) | Self::AddressInUse(..) => State::Live,
            Self::EarlierBoot | Self::SandboxGone(_) | Self::NoOwner => State::Stale,
            _ => State::Unknown,
        }
    }

    /// The label under which reclaiming such a lease is counted.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::EarlierBoot => "reboot",
            Self::SandboxGone(_) => "namespace_gone",
            Self::NoOwner => "no_owner",
            _ => "unlisted",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SandboxExists(path) => write!(f, "its namespace exists at {path}"),
            Self::AddressInUse(address, place) => write!(f, "{address} is up {place}"),
            Self::EarlierBoot => f.write_str("leased before the last reboot"),
            Self::SandboxGone(path) => write!(f, "its namespace {path} is gone"),
            Self::NoOwner => f.write_str("the lease file names no owner"),
            Self::TakenOver => f.write_str("leased by host-local, or its notes were lost"),
            Self::NoSandbox => f.write_str("CNI_NETNS named no pod's namespace that could be seen"),
            Self::OutOfSight(path) => write!(f, "its namespace {path} cannot be judged from here"),
            Self::HeldFromElsewhere => {
                f.write_str("seen in use from another mount namespace, or with more privilege")
            }
            Self::OddEntry => f.write_str("the entry is not a regular file"),
            Self::Unreadable(errno) => write!(f, "the lease file cannot be read: {}", errno.desc()),
            Self::Spared(proof, but) => write!(f, "{proof}, but {but}"),
        }
    }
}

/// What becomes of addresses that are held with no lease file, once they are not seen to be live.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    Ends,
    /// Nothing showed it live, but this caller could not have seen it. It ends when it is needed.
    Doubtful,
    /// It was seen to be live from where this caller cannot look.
    Stays,
}

pub struct Judge<'a> {
    pub boot: Option<BootId>,
    pub reclaim: Reclaim,
    pub shared_filesystem: bool,
    pub survey: &'a Survey,
}

impl Judge<'_> {
    pub fn verdict(&self, record: &Record) -> Verdict {
        let verdict = self.by_evidence(record);
        let but = match self.reclaim {
            _ if verdict.state() != State::Stale => return verdict,
            _ if self.shared_filesystem => "another host may share this filesystem",
            Reclaim::Never => "reclaim is \"never\"",
            Reclaim::Reboot if matches!(verdict, Verdict::SandboxGone(_)) => {
                "reclaim is \"reboot\""
            }
            Reclaim::Auto | Reclaim::Reboot => return verdict,
        };
        Verdict::Spared(verdict.into(), but)
    }

    fn by_evidence(&self, record: &Record) -> Verdict {
        let earlier_boot = self.is_earlier(record.boot.as_ref());
        let sandbox = record.sandbox.as_ref().filter(|_| !earlier_boot);
        let by_sandbox = sandbox.map(|sandbox| self.by_sandbox(sandbox));
        let in_use = record.addresses().find_map(|address| {
            Some(Verdict::AddressInUse(
                address,
                self.survey.places_of(address).first()?.clone(),
            ))
        });
        match (by_sandbox, in_use, &record.holder) {
            (Some(live @ Verdict::SandboxExists(_)), ..) | (_, Some(live), _) => live,
            (.., Holder::Nobody) => Verdict::NoOwner,
            (.., Holder::OddEntry) => Verdict::OddEntry,
            (.., Holder::Unreadable(errno)) => Verdict::Unreadable(*errno),
            (.., Holder::Stranger(_) | Holder::Neighbour { .. }) => Verdict::HeldFromElsewhere,
            _ if earlier_boot => Verdict::EarlierBoot,
            (Some(verdict), ..) => verdict,
            _ if record.origin == Some(Origin::TakenOver) => Verdict::TakenOver,
            _ => Verdict::NoSandbox,
        }
    }

    fn by_sandbox(&self, sandbox: &Sandbox) -> Verdict {
        let path = sandbox.path.clone();
        match (sandbox.fate(), self.survey.path_to(sandbox)) {
            (Fate::Exists, _) => Verdict::SandboxExists(path),
            (_, Some(other_path)) => Verdict::SandboxExists(other_path.to_owned()),
            (Fate::Gone, None) if !self.survey.is_covered(sandbox) => Verdict::SandboxGone(path),
            (Fate::Gone | Fate::OutOfSight, None) => Verdict::OutOfSight(path),
        }
    }

    /// For a record that is not live.
    pub fn hold(&self, record: &Record, verdict: &Verdict) -> Hold {
        let Some(witness) = &record.held_by else {
            let unseen = matches!(verdict, Verdict::OutOfSight(_));
            return if unseen { Hold::Doubtful } else { Hold::Ends };
        };
        let kept_out = witness
            .place
            .iter()
            .any(|place| self.survey.was_kept_out_of(place))
            || record
                .sandbox
                .iter()
                .any(|sandbox| self.survey.is_covered(sandbox));
        match (self.is_earlier(witness.boot.as_ref()), &witness.vantage) {
            (true, _) if self.shared_filesystem => Hold::Doubtful,
            (true, _) => Hold::Ends,
            (false, None) => Hold::Doubtful,
            (false, Some(vantage)) if vantage.is_here(Path::new("/")) && !kept_out => Hold::Ends,
            (false, Some(_)) => Hold::Stays,
        }
    }

    /// This call, as the witness that something is live.
    pub fn witness(&self, verdict: &Verdict) -> Witness {
        Witness {
            place: match verdict {
                Verdict::AddressInUse(_, place) => Some(place.clone()),
                _ => None,
            },
            boot: self.boot.clone(),
            vantage: Vantage::here(Path::new("/")),
        }
    }

    pub fn is_earlier(&self, boot: Option<&BootId>) -> bool {
        boot.zip(self.boot.as_ref())
            .is_some_and(|(then, now)| then != now)
    }
}
