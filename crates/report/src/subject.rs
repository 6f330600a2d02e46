//! An argument that names an address or a pod.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

use crate::{Owner, id};

/// A shorter start of an id is as likely to be the start of a name, as `db` is.
const TELLING_ID: usize = 4;

#[derive(Clone)]
pub enum Subject {
    Address(IpAddr),
    Pod(PodName),
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        // `ip` gives an address with its prefix, and logs give it with a port.
        let address = (text.parse().ok())
            .or_else(|| Some(text.parse::<IpNet>().ok()?.addr()))
            .or_else(|| Some(text.parse::<SocketAddr>().ok()?.ip()));
        match address {
            Some(address) => Ok(Self::Address(address.to_canonical())),
            None if is_meant_as_address(text) => Err("not a valid IP address"),
            None => text.parse().map(Self::Pod),
        }
    }
}

/// No pod's name has a colon, and one that starts with two numbers can be given with its namespace.
fn is_meant_as_address(text: &str) -> bool {
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    text.split('.').take_while(is_number).count() >= 2
        || text.contains(':') && !text.contains("://")
}

/// `namespace/name`, a name, a UID or a sandbox's id.
#[derive(Clone)]
pub struct PodName {
    pub text: String,
    id: String,
}

/// How well a name fits an owner, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    Start,
    ShortStartOfId,
}

impl FromStr for PodName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (text, id) = (text.trim().to_owned(), id::bare(text.trim()));
        match id.is_empty() {
            true => Err("it names no pod"),
            false => Ok(Self { text, id }),
        }
    }
}

impl PodName {
    /// A start of a name is not enough for this, but an id as `list` shortens it is.
    pub fn is_exactly(&self, owner: &Owner) -> bool {
        self.fit(owner) == Some(Fit::Whole)
    }

    /// Only the best fits count, so that `web-1` does not bring up `web-10` too.
    pub fn best_of<'a>(&self, all: impl Iterator<Item = &'a Owner>) -> Best<'_> {
        Best(self, all.filter_map(|it| self.fit(it)).min())
    }

    fn fit(&self, owner: &Owner) -> Option<Fit> {
        let by_name = owner.pod.iter().flat_map(|pod| {
            let names = [pod.to_string(), pod.name.clone()];
            let starts = names.iter().any(|it| it.starts_with(&self.text));
            let is_whole = names.contains(&self.text) || pod.uid == self.text;
            is_whole
                .then_some(Fit::Whole)
                .or(starts.then_some(Fit::Start))
        });
        let whole = owner.container_id.as_deref().map(str::to_ascii_lowercase);
        let by_id = whole
            .filter(|it| it.starts_with(&self.id))
            .map(|whole| match self.id.len() {
                length if length == whole.len() || id::is_unmistakable(&self.id) => Fit::Whole,
                TELLING_ID.. => Fit::Start,
                _ => Fit::ShortStartOfId,
            });
        by_name.chain(by_id).min()
    }
}

pub struct Best<'a>(&'a PodName, Option<Fit>);

impl Best<'_> {
    pub fn fits(&self, owner: &Owner) -> bool {
        self.1.is_some() && self.0.fit(owner) == self.1
    }
}
