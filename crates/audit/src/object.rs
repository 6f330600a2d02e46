//! One Kubernetes object: the fields worth keeping, and what they mean for each kind.
//!
//! An object's kind can come after its other fields, and a custom resource can use the same field
//! names for anything. So fields are kept untyped, and get their types once the kind is known.

use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::{
    AuditedClaim, AuditedNode, Cluster, Endpoint, Kind, Name, Pod, Stage, Uid, Word, Words,
};
use super::definition::{Definition, Unreadable};
use super::node::Node;
use super::section::Section;
use super::whereabouts::{self, Allocation, IpPool};

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub api_version: Option<String>,
    pub kind: Option<String>,
    /// Of a `Status`, which the API server sends in place of what was asked for.
    message: Value,
    metadata: Section<Metadata>,
    spec: Section<Spec>,
    status: Section<Status>,
    address_type: Value,
    endpoints: Value,
    subsets: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Value,
    namespace: Value,
    uid: Value,
    deletion_timestamp: Value,
    annotations: Section<Annotations>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "k8s.v1.cni.cncf.io/network-status")]
    network_status: Value,
    /// The name that Multus used before 3.7.
    #[serde(rename = "k8s.v1.cni.cncf.io/networks-status")]
    networks_status: Value,
    /// Of a definition: the pool of devices from which its pods get an interface.
    #[serde(rename = "k8s.v1.cni.cncf.io/resourceName")]
    resource_name: Value,
}

/// An entry of a pod's network status.
#[derive(Deserialize)]
struct NetworkStatus {
    name: String,
    ips: Option<Vec<String>>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Value,
    host_network: Value,
    #[serde(rename = "podCIDR")]
    pod_cidr: Value,
    #[serde(rename = "podCIDRs")]
    pod_cidrs: Value,
    #[serde(rename = "clusterIP")]
    cluster_ip: Value,
    #[serde(rename = "clusterIPs")]
    cluster_ips: Value,
    config: Value,
    // Few objects have the rest, and those that wait for their list's kind are kept as text.
    #[serde(skip_serializing_if = "Value::is_null")]
    network_name: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    address: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    holder: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    range: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    allocations: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    podref: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    phase: Value,
    #[serde(rename = "podIP")]
    pod_ip: Value,
    #[serde(rename = "podIPs")]
    pod_ips: Value,
    addresses: Value,
    allocatable: Value,
    capacity: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct SliceEndpoint<'a> {
    #[serde(borrow)]
    addresses: Option<Vec<&'a str>>,
    conditions: Option<Conditions>,
    target_ref: Option<Target<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Conditions {
    ready: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Subset<'a> {
    #[serde(borrow)]
    addresses: Option<Vec<Address<'a>>>,
    not_ready_addresses: Option<Vec<Address<'a>>>,
}

/// An entry of a pod's `podIPs`, or of a subset.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Address<'a> {
    ip: Option<&'a str>,
    target_ref: Option<Target<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(expecting = "an object")]
struct Target<'a> {
    kind: Option<&'a str>,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    uid: Option<&'a str>,
}

impl Object {
    /// Adds the object to `cluster`, or counts it as skipped if the audit has no use for its kind.
    pub fn add_to(&self, cluster: &mut Cluster) -> Result<()> {
        let Some(kind) = self.audited_kind()? else {
            cluster.skipped += 1;
            return Ok(());
        };
        let words = &mut cluster.words;
        let name = self
            .name(kind, words)
            .with_context(|| format!("a {kind:?}"))?;
        let at_fault = || format!("{kind:?} {name}");
        match kind {
            Kind::Node => {
                let node = self.node().with_context(at_fault)?;
                cluster.nodes.insert(name, node);
            }
            Kind::Pod => {
                let pod = self.pod(words).with_context(at_fault)?;
                cluster.pods.insert(name, pod);
            }
            Kind::EndpointSlice | Kind::Endpoints => {
                let endpoints = self.pod_endpoints(&name, words).with_context(at_fault)?;
                cluster.endpoints.insert(name, endpoints);
            }
            Kind::Service => {
                let addresses = self.cluster_ips().with_context(at_fault)?;
                cluster.services.insert(name, addresses);
            }
            Kind::NetworkAttachmentDefinition => {
                let definition = self.definition(&name);
                cluster.definitions.insert(name, definition);
            }
            Kind::AddressClaim => {
                let claim = self.claim(words).with_context(at_fault)?;
                cluster.claims.insert(name, claim);
            }
            Kind::IpPool => {
                let pool = IpPool::deserialize(serde_json::to_value(&self.spec)?);
                let pool = pool.with_context(at_fault)?;
                cluster.ip_pools.insert(name, pool);
            }
            Kind::Reservation => {
                let reservation = Allocation::deserialize(serde_json::to_value(&self.spec)?);
                let reservation = reservation.with_context(at_fault)?;
                cluster.reservations.insert(name, reservation);
            }
        }
        Ok(())
    }

    /// Whether its `items`, if it has any, are objects in their own right.
    pub fn may_be_list(&self) -> bool {
        self.kind
            .as_deref()
            .is_none_or(|kind| kind.ends_with("List"))
    }

    fn audited_kind(&self) -> Result<Option<Kind>> {
        let Some(kind) = self.kind.as_deref() else {
            bail!("an object has no \"kind\", so this is not the output of `kubectl get`");
        };
        // Other API groups reuse these names: Longhorn has a Node.
        let version = self.api_version.as_deref().unwrap_or_default();
        let group = version.split_once('/').map(|(group, _)| group);
        Ok(match (group, kind) {
            (None, "Node") => Some(Kind::Node),
            (None, "Pod") => Some(Kind::Pod),
            (None, "Endpoints") => Some(Kind::Endpoints),
            (None | Some("discovery.k8s.io"), "EndpointSlice") => Some(Kind::EndpointSlice),
            (None, "Service") => Some(Kind::Service),
            (None | Some("k8s.cni.cncf.io"), "NetworkAttachmentDefinition") => {
                Some(Kind::NetworkAttachmentDefinition)
            }
            (Some("podlease.io"), "AddressClaim") => Some(Kind::AddressClaim),
            (Some(whereabouts::GROUP), "IPPool") => Some(Kind::IpPool),
            (Some(whereabouts::GROUP), "OverlappingRangeIPReservation") => Some(Kind::Reservation),
            (None, "Status") => {
                let message = self.message.as_str().unwrap_or("no message");
                bail!("it holds an error from the API server: {message}")
            }
            _ => None,
        })
    }

    fn name(&self, kind: Kind, words: &mut Words) -> Result<Name> {
        let Metadata {
            name, namespace, ..
        } = &self.metadata.0;
        let name = text(name, "metadata.name")?.context("metadata.name is missing")?;
        let namespace = text(namespace, "metadata.namespace")?.filter(|_| kind != Kind::Node);
        Ok(words.name(kind, namespace, name))
    }

    fn node(&self) -> Result<AuditedNode> {
        let node = Node::deserialize(serde_json::to_value(self)?)?;
        let cidrs = node
            .possible_pod_cidrs()
            .map(|cidr| cidr.map_err(|text| anyhow!("{text:?} is not a CIDR")));
        Ok(AuditedNode {
            pod_cidrs: distinct(cidrs)?,
            addresses: node.addresses(),
            max_pods: node.max_pods().map(pod_count).transpose()?,
        })
    }

    fn pod(&self, words: &mut Words) -> Result<Pod> {
        let (metadata, spec, status) = (&self.metadata.0, &self.spec.0, &self.status.0);
        let listed: Vec<Address> = field(&status.pod_ips, "status.podIPs")?;
        let listed = listed
            .iter()
            .filter_map(|entry| entry.ip.filter(|ip| !ip.is_empty()));
        let addresses = listed.chain(text(&status.pod_ip, "status.podIP")?);
        let stage = match text(&status.phase, "status.phase")? {
            Some("Succeeded" | "Failed") => Stage::Finished,
            _ if metadata.deletion_timestamp.is_null() => Stage::Active,
            _ => Stage::Terminating,
        };
        let addresses = distinct(addresses.map(address))?;
        let secondary = self.secondary(&addresses, words);
        let node = |name| words.name(Kind::Node, None, name);
        Ok(Pod {
            uid: text(&metadata.uid, "metadata.uid")?.map(Uid::of),
            node: text(&spec.node_name, "spec.nodeName")?.map(node),
            addresses: addresses.into(),
            secondary,
            host_network: field(&spec.host_network, "spec.hostNetwork")?,
            stage,
            has_changed: false,
        })
    }

    /// Any pod's owner can write the annotation, so one that cannot be read must not stop the audit.
    fn secondary(&self, primary: &[IpAddr], words: &mut Words) -> Box<[(Word, IpAddr)]> {
        let annotations = &self.metadata.0.annotations.0;
        let text = (annotations.network_status.as_str()).or(annotations.networks_status.as_str());
        let networks = text.and_then(|it| serde_json::from_str::<Vec<NetworkStatus>>(it).ok());
        let mut found = Vec::new();
        for NetworkStatus { name, ips } in networks.into_iter().flatten() {
            let addresses = ips.iter().flatten().filter_map(|it| address(it).ok());
            let others = addresses.filter(|it| !primary.contains(it) && !is_link_local(*it));
            found.extend(others.map(|it| (words.share(&name), it)));
        }
        found.sort();
        found.dedup();
        found.into()
    }

    fn claim(&self, words: &mut Words) -> Result<AuditedClaim> {
        let spec = &self.spec.0;
        let node = text(&spec.holder["node"], "spec.holder.node")?;
        let pod: Option<podlease_report::Pod> = field(&spec.holder["pod"], "spec.holder.pod")?;
        Ok(AuditedClaim {
            space: field(&spec.network_name, "spec.networkName")?,
            address: address(field(&spec.address, "spec.address")?)?,
            is_cluster_wide: !spec.range.is_null(),
            node: node.map(|node| words.name(Kind::Node, None, node)),
            pod: pod.map(|pod| words.name(Kind::Pod, Some(&pod.namespace), &pod.name)),
            container_id: text(&spec.holder["containerId"], "spec.holder.containerId")?
                .map(Box::from),
        })
    }

    /// A headless Service has `None`, and one for an external name has nothing.
    fn cluster_ips(&self) -> Result<Vec<IpAddr>> {
        let spec = &self.spec.0;
        let mut listed: Vec<&str> = field(&spec.cluster_ips, "spec.clusterIPs")?;
        listed.extend(text(&spec.cluster_ip, "spec.clusterIP")?);
        listed.retain(|ip| !matches!(*ip, "" | "None"));
        distinct(listed.into_iter().map(address))
    }

    /// The API server does not look into the config, so a bad one must not stop the audit.
    fn definition(&self, name: &Name) -> Result<Definition, Unreadable> {
        let config = text(&self.spec.0.config, "spec.config");
        let config = config.map_err(|error| Unreadable::Invalid(format!("{error:#}")))?;
        let resource = self.metadata.0.annotations.0.resource_name.as_str();
        Definition::read(name, config.ok_or(Unreadable::OnTheNodes)?, resource)
    }

    fn pod_endpoints(&self, owner: &Name, words: &mut Words) -> Result<Vec<Endpoint>> {
        let mut endpoints = Vec::new();
        let mut add = |ip: &str, target: Option<Target>, ready: bool| -> Result<()> {
            if let Some(Target {
                kind: Some("Pod"),
                namespace,
                name: Some(name),
                uid,
            }) = target
            {
                let namespace = namespace.filter(|namespace| !namespace.is_empty());
                let namespace = namespace.or(owner.namespace.as_ref().map(|own| &*own.0));
                endpoints.push(Endpoint {
                    address: address(ip)?,
                    pod: words.name(Kind::Pod, namespace, name),
                    pod_uid: uid.map(Uid::of),
                    ready,
                });
            }
            Ok(())
        };
        if self.address_type != "FQDN" {
            for entry in field::<Vec<SliceEndpoint>>(&self.endpoints, "endpoints")? {
                // The API defines an unknown readiness as ready.
                let ready = entry.conditions.and_then(|c| c.ready).unwrap_or(true);
                for ip in entry.addresses.unwrap_or_default() {
                    add(ip, entry.target_ref, ready)?;
                }
            }
        }
        for subset in field::<Vec<Subset>>(&self.subsets, "subsets")? {
            for (entries, ready) in [
                (subset.addresses, true),
                (subset.not_ready_addresses, false),
            ] {
                for entry in entries.unwrap_or_default() {
                    add(entry.ip.unwrap_or_default(), entry.target_ref, ready)?;
                }
            }
        }
        // An address is repeated in the subset of each set of ports.
        endpoints.sort();
        endpoints.dedup();
        endpoints.shrink_to_fit();
        Ok(endpoints)
    }
}

/// A field as its proper type. As in Go, null and absent both mean the type's empty value.
fn field<'a, T: Deserialize<'a> + Default>(value: &'a Value, path: &'static str) -> Result<T> {
    Ok(Option::deserialize(value)
        .context(path)?
        .unwrap_or_default())
}

fn text<'a>(value: &'a Value, path: &'static str) -> Result<Option<&'a str>> {
    field(value, path).map(|text: &str| Some(text).filter(|text| !text.is_empty()))
}

pub fn address(text: &str) -> Result<IpAddr> {
    let address = text
        .parse()
        .ok()
        .map(|address: IpAddr| address.to_canonical());
    address.with_context(|| format!("{text:?} is not an IP address"))
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}

/// The API server rewrites a capacity of 1000 pods as `1k`. It never writes a whole number in
/// thousandths, whose `m` the library would take for millions.
fn pod_count(quantity: &Value) -> Result<u64> {
    let text = quantity
        .as_str()
        .map_or_else(|| quantity.to_string(), str::to_owned);
    let count = parse_size::parse_size(&text)
        .ok()
        .filter(|_| !text.ends_with('m'));
    count.with_context(|| format!("{quantity} is not a number of pods"))
}

fn distinct<T: Ord>(values: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut values = values.collect::<Result<Vec<T>>>()?;
    values.sort();
    values.dedup();
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::pod_count;

    #[test]
    fn every_notation_of_the_api_server_has_its_value() {
        for (text, value) in [
            ("0", 0),
            ("110", 110),
            ("1k", 1000),
            ("1.1k", 1100),
            ("2M", 2_000_000),
            ("1Ki", 1024),
            ("1e3", 1000),
            ("1E3", 1000),
        ] {
            assert_eq!(pod_count(&text.into()).unwrap(), value, "{text}");
        }
    }

    #[test]
    fn other_text_is_no_count() {
        for text in ["", "k", "-1", "1500m", "inf", "NaN", "many", "1é"] {
            assert!(pod_count(&text.into()).is_err(), "{text}");
        }
    }
}
