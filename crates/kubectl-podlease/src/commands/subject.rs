//! An argument that names an address or a pod, as it is put to several nodes.

use std::net::IpAddr;

use anyhow::{Result, anyhow};
use podlease_report::{Owner, Subject};

use crate::cluster::{Kubectl, names};

type Test<'a> = Box<dyn Fn(Option<IpAddr>, &Owner) -> bool + 'a>;

/// Also takes `pod/NAME`, as `kubectl get -o name` prints it.
pub fn parse(text: &str) -> Result<Subject> {
    names::without_kind(text)
        .parse()
        .map_err(|why| anyhow!("{why}"))
}

pub fn word(subject: &Subject) -> String {
    match subject {
        Subject::Address(address) => address.to_string(),
        Subject::Pod(pod) => pod.text.clone(),
    }
}

/// Each node gives its own best fits, so `web-1` brings up `web-10` from a node that has no `web-1`.
pub fn test_for<'a, 'o>(subject: &'a Subject, all: impl Iterator<Item = &'o Owner>) -> Test<'a> {
    match subject {
        Subject::Address(wanted) => Box::new(|address, _| address == Some(*wanted)),
        Subject::Pod(name) => {
            let best = name.best_of(all);
            Box::new(move |_, owner| best.fits(owner))
        }
    }
}

/// Whether `-n`, if it was given, lets this owner be shown.
pub fn is_in_namespace(owner: &Owner, kubectl: &Kubectl) -> bool {
    let namespace = owner.pod.as_ref().map(|it| &it.namespace);
    kubectl.namespace.is_none() || kubectl.namespace.as_ref() == namespace
}
