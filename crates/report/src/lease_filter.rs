//! Which leases `list` shows.

use ipnet::IpNet;

use crate::{Lease, State, Subject};

/// A lease must pass each filter that is given, by any of its values.
pub struct LeaseFilter {
    pub subjects: Vec<Subject>,
    pub addresses: Vec<IpNet>,
    pub pods: Vec<Subject>,
    pub namespaces: Vec<String>,
    pub states: Vec<Wanted>,
}

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Wanted {
    Live,
    Stale,
    Unknown,
    Held,
}

impl LeaseFilter {
    /// A CIDR with host bits is one address, as `ip address` prints lease.
    pub fn parse_addresses(text: &str) -> Result<IpNet, &'static str> {
        let cidr = text.trim().parse().ok();
        match (
            cidr.filter(|cidr: &IpNet| *cidr == cidr.trunc()),
            text.parse(),
        ) {
            (Some(cidr), _) => Ok(cidr),
            (None, Ok(Subject::Address(address))) => Ok(address.into()),
            (None, _) => Err("not a valid IP address or CIDR"),
        }
    }

    pub fn apply(&self, mut leases: Vec<Lease>) -> Vec<Lease> {
        keep_any(&mut leases, &self.addresses, |cidr, lease| {
            cidr.contains(&lease.address)
        });
        keep_any(&mut leases, &self.namespaces, |name, lease| {
            lease
                .owner
                .pod
                .as_ref()
                .is_some_and(|pod| pod.namespace == *name)
        });
        for subjects in [&self.subjects, &self.pods] {
            let tests = Vec::from_iter(subjects.iter().map(|subject| test_for(subject, &leases)));
            keep_any(&mut leases, &tests, |test, lease| test(lease));
        }
        // Last, or else `web-1` would stand for `web-10` whenever it is in another state.
        keep_any(&mut leases, &self.states, |wanted, lease| match wanted {
            Wanted::Live => lease.state == State::Live,
            Wanted::Stale => lease.state == State::Stale,
            Wanted::Unknown => lease.state == State::Unknown,
            Wanted::Held => lease.held,
        });
        leases
    }
}

fn test_for<'a>(subject: &'a Subject, all: &[Lease]) -> Box<dyn Fn(&Lease) -> bool + 'a> {
    match subject {
        Subject::Address(address) => Box::new(|lease| lease.address == *address),
        Subject::Pod(name) => {
            let best = name.best_of(all.iter().map(|lease| &lease.owner));
            Box::new(move |lease| best.fits(&lease.owner))
        }
    }
}

fn keep_any<T>(leases: &mut Vec<Lease>, values: &[T], passes: impl Fn(&T, &Lease) -> bool) {
    leases.retain(|lease| values.is_empty() || values.iter().any(|value| passes(value, lease)));
}
