//! Where a network's store is, and the keys that podlease adds to govern it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use super::invalid;
use super::json::{Object, Value};
use crate::cni::Error;
use crate::pool::Pool;
use crate::rules::{Reclaim, Terms};

pub const DEFAULT_DATA_DIR: &str = "/var/lib/cni/networks";

/// As good as for ever, and far from overflowing a deadline.
const MAX_SECONDS: f64 = u32::MAX as f64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub data_dir: PathBuf,
    /// A valid name, and so one path component.
    pub network: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StatusWhenFull {
    Fail,
    Ready,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub reclaim: Reclaim,
    pub reuse_delay: Duration,
    pub max_leases: Option<NonZeroUsize>,
    pub is_sticky: bool,
    pub status_when_full: StatusWhenFull,
    pub lock_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            reclaim: Reclaim::default(),
            reuse_delay: Duration::from_secs(120),
            max_leases: None,
            is_sticky: false,
            status_when_full: StatusWhenFull::Ready,
            lock_timeout: Duration::from_secs(60),
        }
    }
}

impl Settings {
    pub fn terms<'a>(&self, pool: &'a Pool) -> Terms<'a> {
        Terms {
            pool,
            reclaim: self.reclaim,
            max_leases: self.max_leases,
            is_sticky: self.is_sticky,
            takes_back: self.is_sticky,
        }
    }

    pub(super) fn read(ipam: &Object<'_>) -> Result<Self, Error> {
        let default = Self::default();
        let reclaim = [
            ("auto", Reclaim::Auto),
            ("reboot", Reclaim::Reboot),
            ("never", Reclaim::Never),
        ];
        let when_full = [
            ("fail", StatusWhenFull::Fail),
            ("ready", StatusWhenFull::Ready),
        ];
        Ok(Self {
            reclaim: one_of(ipam.get("reclaim"), &reclaim)?.unwrap_or(default.reclaim),
            reuse_delay: seconds(ipam.get("reuseDelay"))?.unwrap_or(default.reuse_delay),
            max_leases: max_leases(ipam.get("maxLeases"))?,
            is_sticky: ipam.get("sticky").boolean()?.unwrap_or(default.is_sticky),
            status_when_full: one_of(ipam.get("statusWhenFull"), &when_full)?
                .unwrap_or(default.status_when_full),
            lock_timeout: lock_timeout(ipam)?,
        })
    }
}

pub(super) fn lock_timeout(ipam: &Object<'_>) -> Result<Duration, Error> {
    Ok(seconds(ipam.get("lockTimeout"))?.unwrap_or(Settings::default().lock_timeout))
}

fn one_of<T: Copy>(value: Value<'_>, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
    let Some(text) = value.string()? else {
        return Ok(None);
    };
    let chosen = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| name).collect();
        invalid(format!(
            "{} must be one of {names:?}, not {text:?}",
            value.path()
        ))
    })
}

fn seconds(value: Value<'_>) -> Result<Option<Duration>, Error> {
    match value.number::<f64>("a number of seconds")? {
        Some(n) if !(0.0..=MAX_SECONDS).contains(&n) => Err(invalid(format!(
            "{} must be from 0 to {MAX_SECONDS} seconds",
            value.path()
        ))),
        n => Ok(n.map(|n| Duration::from_secs_f64(n.abs()))),
    }
}

fn max_leases(value: Value<'_>) -> Result<Option<NonZeroUsize>, Error> {
    let limit = |n: i64| {
        usize::try_from(n)
            .ok()
            .and_then(NonZeroUsize::new)
            .ok_or_else(|| {
                invalid(format!("{} must be at least 1, not {n}", value.path()))
                    .details("leave the key out for no limit")
            })
    };
    value.number("a whole number")?.map(limit).transpose()
}
