//! Whether each network could serve a new pod, as metrics and as the Node's condition.

use std::collections::BTreeMap;

use super::sweep::Swept;
use super::{Memory, PodNetwork, Taken};
use crate::inventory::metrics::add_network;
use crate::inventory::{Network, Snapshot, shortage};
use crate::report::{Condition, Metric, Metrics};

const CAN_ALLOCATE: Metric = (
    "can_allocate",
    "Whether the network could serve a new pod's ADD.",
);
const IN_USE: Metric = (
    "network_in_use",
    "Whether it is the pod network, has live leases, or is refusing a pod.",
);
const INSTALLED_AS_HOST_LOCAL: Metric = (
    "installed_as_host_local",
    "Whether podlease has the name host-local in the runtime's plugin directory.",
);
const KEPT: Metric = (
    "kept_attachments",
    "Dead pods' attachments that the agent cannot free, by what they have left behind.",
);

pub(super) fn of(
    taken: &Taken<'_>,
    pod_network: &PodNetwork<'_>,
    swept: &Swept,
    memory: &mut Memory,
) -> (Condition, Metrics) {
    let mut metrics = Metrics::default();
    metrics.add(
        INSTALLED_AS_HOST_LOCAL,
        &[],
        memory.host_local.is_podlease().into(),
    );
    // Each with whether the network is in use.
    let mut shortages = BTreeMap::new();
    for (network, snapshot) in taken.iter().filter(|(it, _)| blind_spot(it).is_none()) {
        let server = memory.host_local.server_of(network, snapshot.as_ref().ok());
        add_network(&mut metrics, network, snapshot.as_ref().ok(), server);
        let kept = swept.kept.get(&network.lease_dir()).copied();
        for (reason, count) in kept.unwrap_or_default().by_reason() {
            let labels = [("network", network.name.as_str()), ("reason", reason)];
            metrics.add(KEPT, &labels, count as u128);
        }
        let is_in_use = pod_network.is(network) || snapshot.as_ref().is_ok_and(Snapshot::is_in_use);
        shortages.insert(
            &network.name,
            (shortage(network, snapshot.as_ref(), server), is_in_use),
        );
    }
    let condition = match pod_network {
        PodNetwork::Found(network) => {
            memory.pod_network = Some(network.name.clone());
            match shortages.get(&network.name) {
                Some((Some(shortage), _)) => Condition::unavailable(shortage),
                Some((None, _)) => Condition::available(&network.name),
                None => Condition::look_failed(&blind_spot(network).unwrap_or_default()),
            }
        }
        PodNetwork::Broken {
            file_name,
            shortage,
        } => {
            let name = memory.pod_network.as_ref().unwrap_or(file_name);
            shortages.insert(name, (Some(shortage.clone()), true));
            Condition::unavailable(shortage)
        }
        PodNetwork::None(why) => Condition::no_pod_network(why),
    };
    for (name, (shortage, is_in_use)) in shortages {
        metrics.add(
            CAN_ALLOCATE,
            &[("network", name)],
            shortage.is_none().into(),
        );
        metrics.add(IN_USE, &[("network", name)], is_in_use.into());
    }
    (condition, metrics)
}

/// Why the agent cannot judge the network. It would take a file that it cannot see for a missing one.
pub fn blind_spot(network: &Network) -> Option<String> {
    let path = network.out_of_sight()?;
    Some(format!(
        "network {} uses {}, which the agent's container cannot see; add its directory to the chart's extraDataDirs",
        network.name,
        path.display()
    ))
}
