//! Whether each network could serve a new pod, as metrics and as the Node's condition.

use std::collections::BTreeMap;

use super::sweep::Swept;
use super::{Memory, PodNetwork, Taken};
use crate::inventory::metrics::add_network;
use crate::inventory::{Chosen, Forecast, Network, PluginDirs, Snapshot, forecast};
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
    dirs: &PluginDirs,
    memory: &mut Memory,
) -> (Condition, Metrics) {
    let mut metrics = Metrics::default();
    metrics.add(
        INSTALLED_AS_HOST_LOCAL,
        &[],
        memory.host_local.is_podlease().into(),
    );
    // Each with whether the network is in use.
    let mut forecasts = BTreeMap::new();
    for (network, snapshot) in taken.iter().filter(|(it, _)| blind_spot(it).is_none()) {
        let mut forecast = forecast(network, snapshot.as_ref(), dirs);
        let mut is_in_use = snapshot.as_ref().is_ok_and(Snapshot::is_in_use);
        if let Some(chosen) = pod_network.choice_of(network) {
            forecast = for_pods(forecast, chosen, is_in_use, dirs);
            is_in_use = true;
        }
        let is_short = forecast.shortage().is_some();
        add_network(&mut metrics, network, snapshot.as_ref().ok(), is_short);
        let kept = swept.kept.get(&network.lease_dir()).copied();
        for (reason, count) in kept.unwrap_or_default().by_reason() {
            let labels = [("network", network.name.as_str()), ("reason", reason)];
            metrics.add(KEPT, &labels, count as u128);
        }
        forecasts.insert(&network.name, (forecast, is_in_use));
    }
    let condition = match pod_network {
        PodNetwork::Found(network, _) => {
            memory.pod_network = Some(network.name.clone());
            match forecasts.get(&network.name).map(|(forecast, _)| forecast) {
                Some(Forecast::Refused(shortage)) => Condition::unavailable(shortage),
                Some(Forecast::Doubtful(fault)) => Condition::plugin_in_doubt(fault),
                Some(Forecast::Served | Forecast::Unused | Forecast::UpToCluster) => {
                    Condition::available(&network.name)
                }
                None => Condition::look_failed(&blind_spot(network).unwrap_or_default()),
            }
        }
        PodNetwork::Broken {
            file_name,
            shortage,
        } => {
            let name = memory.pod_network.as_ref().unwrap_or(file_name);
            forecasts.insert(name, (Forecast::Refused(shortage.clone()), true));
            Condition::unavailable(shortage)
        }
        PodNetwork::None(why) => Condition::no_pod_network(why),
    };
    for (name, (forecast, is_in_use)) in forecasts {
        let labels = [("network", name.as_str())];
        match forecast {
            Forecast::Served => metrics.add(CAN_ALLOCATE, &labels, 1),
            Forecast::Refused(_) => metrics.add(CAN_ALLOCATE, &labels, 0),
            Forecast::Doubtful(_) | Forecast::Unused | Forecast::UpToCluster => {}
        }
        metrics.add(IN_USE, &labels, is_in_use.into());
    }
    (condition, metrics)
}

/// What a pod meets on its way to the network, whose own forecast is `own`.
fn for_pods(own: Forecast, chosen: &Chosen, is_in_use: bool, dirs: &PluginDirs) -> Forecast {
    match (own.with(chosen.fault_in_front(dirs)), &chosen.doubt) {
        // Pods may be starting well by the earlier config.
        (Forecast::Refused(_), Some(doubt)) if !is_in_use => Forecast::Doubtful(doubt.clone()),
        (forecast, _) => forecast,
    }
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
