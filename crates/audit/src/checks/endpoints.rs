//! Endpoints and EndpointSlices that send traffic to an address which their pod does not have.

use std::collections::BTreeSet;

use super::holders::Holders;
use crate::cluster::{Cluster, Endpoint, Pod, Stage};
use crate::report::{Check, Report};
use podlease_text::Severity;
use podlease_text::{MAX_NAMED, count, some_of};

pub fn check<'a>(cluster: &'a Cluster, holders: &Holders<'a>, report: &mut Report<'a>) {
    if cluster.endpoints.is_empty() {
        return report.skip(
            "endpoint addresses",
            "the input has no EndpointSlices or Endpoints",
        );
    }
    let namespaces: BTreeSet<_> = cluster.pods.keys().map(|pod| &pod.namespace).collect();
    let mut unknown = Vec::new();
    for (owner, endpoints) in &cluster.endpoints {
        for endpoint in endpoints {
            let Endpoint {
                address,
                pod: target,
                ready,
                ..
            } = endpoint;
            let pod = cluster.pods.get(target);
            if pod.is_some_and(|pod| pod.holds(*address)) {
                continue;
            }
            let holders = holders.at(*address);
            // A node's address proves nothing: the target may be one more hostNetwork pod on it.
            let taken = holders
                .first()
                .is_some_and(|holder| !holder.pod.host_network);
            let differs = pod.is_some_and(|pod| !pod.addresses.contains(address));
            let severity = if taken || differs {
                Severity::Problem
            } else if namespaces.contains(&target.namespace) {
                Severity::Note
            } else {
                unknown.push(target);
                continue;
            };
            let now = match holders {
                [] => "no pod has that address now".to_owned(),
                _ => format!(
                    "that address now belongs to {}",
                    some_of(holders, |holder| holder)
                ),
            };
            let message = format!(
                "{:?} {owner} lists {address} ({}) for pod {target}, which {}; {now}",
                owner.kind,
                if *ready { "ready" } else { "not ready" },
                fate(endpoint, pod),
            );
            let holders = holders.iter().take(MAX_NAMED).map(|holder| holder.name);
            report.add(
                severity,
                Check::StaleEndpoint,
                message,
                [owner, target].into_iter().chain(holders),
            );
        }
    }
    unknown.sort();
    unknown.dedup();
    if !unknown.is_empty() {
        let what = format!("the endpoints of {}", count(unknown.len(), "pod"));
        let pods = some_of(&unknown, |pod| pod);
        report.skip(
            &what,
            format_args!("the input has no Pods from the namespace of {pods}"),
        );
    }
}

/// What has become of an endpoint's pod.
fn fate(endpoint: &Endpoint, pod: Option<&Pod>) -> String {
    let Some(pod) = pod else {
        return "is gone or not in the input".to_owned();
    };
    let state = match (pod.stage, pod.held()) {
        (Stage::Finished, _) => "has finished".to_owned(),
        (_, []) => "has no address".to_owned(),
        (_, addresses) => format!("has {}", some_of(addresses, |address| address)),
    };
    match (&endpoint.pod_uid, &pod.uid) {
        (Some(then), Some(now)) if then != now => format!("was recreated and {state}"),
        _ => state,
    }
}
