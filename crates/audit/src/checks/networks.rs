//! The secondary networks whose definitions are known, with the nodes that use each.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{Cluster, Name, Stage};
use crate::definition::{Definition, Reach, Segment};

pub struct Network<'a> {
    pub name: &'a Name,
    pub definition: &'a Definition,
    /// Those on which a pod has one of its addresses.
    pub nodes: BTreeSet<&'a Name>,
}

pub struct Networks<'a> {
    /// By the name in a pod's annotation, which is `namespace/name`.
    known: BTreeMap<String, Network<'a>>,
    /// Those of the networks that `--node-local` names.
    local_segments: BTreeSet<&'a Segment>,
    /// The networks that pods are on, and that have no definition in the input.
    pub undefined: BTreeSet<&'a str>,
}

impl<'a> Networks<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        let mut known = BTreeMap::new();
        for (name, definition) in &cluster.definitions {
            if let Ok(definition) = definition {
                let network = Network {
                    name,
                    definition,
                    nodes: BTreeSet::new(),
                };
                known.insert(name.to_string(), network);
            }
        }
        let mut undefined = BTreeSet::new();
        for pod in (cluster.pods.values()).filter(|pod| pod.stage == Stage::Active) {
            for (network, _) in &pod.secondary {
                match known.get_mut(&*network.0) {
                    Some(network) => network.nodes.extend(&pod.node),
                    None => undefined.extend([&*network.0]),
                }
            }
        }
        for name in cluster.definitions.keys() {
            undefined.remove(name.to_string().as_str());
        }
        let local = (cluster.node_local.iter()).filter_map(|name| known.get(name));
        let local_segments = local.map(|network| &network.definition.segment).collect();
        Self {
            known,
            local_segments,
            undefined,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Network<'a>> {
        self.known.values()
    }

    pub fn definition(&self, network: &str) -> Option<&'a Definition> {
        self.known.get(network).map(|network| network.definition)
    }

    pub fn is_declared_local(&self, definition: &Definition) -> bool {
        self.local_segments.contains(&definition.segment)
    }

    /// The user's word counts for more than the config's.
    pub fn reach(&self, definition: &Definition) -> Reach {
        match self.is_declared_local(definition) {
            true => Reach::Node,
            false => definition.reach,
        }
    }
}
