//! Verdicts, as people read them.

use std::fmt;

use super::presence::Why;
use super::{Reclaim, State, Verdict};

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Live => "live",
            Self::Stale => "stale",
            Self::Unknown => "unknown",
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Present(path) => write!(f, "its network namespace exists at {path}"),
            Self::InUse(address, place) => write!(f, "{address} is up {place}"),
            Self::EarlierBoot => f.write_str("leased before the last reboot"),
            Self::Absent(path) => write!(f, "its network namespace {path} is gone"),
            Self::NoOwner => f.write_str("the lease file names no owner"),
            Self::MarkedDead => f.write_str("a command marked it as dead"),
            Self::Unused => f.write_str("no lease file, and not in use"),
            Self::NotSurveyed => f.write_str("it changed while the node was being surveyed"),
            Self::TakenOver => f.write_str("leased by host-local, or its notes were lost"),
            Self::NoSandbox => {
                f.write_str("CNI_NETNS named no network namespace that could be seen")
            }
            Self::CannotTell(path, why) => {
                write!(
                    f,
                    "its network namespace {path} cannot be judged from here: {why}"
                )
            }
            Self::MayBeInUse => f.write_str("it may be in use where this caller cannot look"),
            Self::Doubtful => f.write_str("its pod cannot be seen from here"),
            Self::NotAFile => f.write_str("the entry is not a regular file"),
            Self::Unreadable(error) => {
                write!(f, "the lease file or its note cannot be read: {error}")
            }
            Self::Spared(proof, None) => {
                write!(f, "{proof}, but another host may share this filesystem")
            }
            Self::Spared(proof, Some(Reclaim::Never)) => {
                write!(f, "{proof}, but reclaim is \"never\"")
            }
            Self::Spared(proof, Some(_)) => write!(f, "{proof}, but reclaim is \"reboot\""),
        }
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotSurveyed => "it was not looked for",
            Self::Failed(error) => return error.fmt(f),
            Self::NoLastingName => "that path cannot show it to be gone",
            Self::OtherDirectory => "this is another directory",
            Self::OtherMounts => "it may be bound in another mount namespace",
            Self::Hidden => "it is still mounted",
            Self::SameInode => "a process may still be in it",
            Self::Processes => "not every process can be seen",
            Self::Links => "the node's links cannot be seen",
        })
    }
}
