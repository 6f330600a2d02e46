//! The result of ADD, in the shape of each version.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;

use super::Version;

pub struct AddResult {
    pub assignments: Vec<Assignment>,
    pub routes: Vec<Route>,
    pub dns: Dns,
}

#[derive(Clone, Copy)]
pub struct Assignment {
    /// The leased address, with its subnet's prefix length.
    pub address: IpNet,
    pub gateway: Option<IpAddr>,
}

#[derive(Serialize)]
pub struct Route {
    pub dst: IpNet,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gw: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advmss: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<i64>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Dns {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nameservers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub search: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Object<'a> {
    cni_version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    ip4: Option<Family>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ip6: Option<Family>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ips: Vec<Ip>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    routes: &'a [Route],
    #[serde(skip_serializing_if = "Option::is_none")]
    dns: Option<&'a Dns>,
}

#[derive(Serialize)]
struct Ip {
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<&'static str>,
    address: IpNet,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway: Option<IpAddr>,
}

/// A family's one address and its routes, as before 0.3.0.
#[derive(Serialize)]
struct Family {
    ip: IpNet,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway: Option<IpAddr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    routes: Vec<Route>,
}

impl AddResult {
    pub fn in_version(&self, version: Version) -> impl Serialize {
        let shows_dns = version < Version::V1_1_0 || self.dns != Dns::default();
        let mut object = Object {
            cni_version: version,
            ip4: None,
            ip6: None,
            ips: Vec::new(),
            routes: &[],
            dns: shows_dns.then_some(&self.dns),
        };
        if version.has_address_list() {
            let ip = |&Assignment { address, gateway }: &Assignment| {
                let family = if address.addr().is_ipv4() { "4" } else { "6" };
                let version = (version < Version::V1_0_0).then_some(family);
                Ip {
                    version,
                    address,
                    gateway,
                }
            };
            object.ips = self.assignments.iter().map(ip).collect();
            object.routes = &self.routes;
        } else {
            object.ip4 = self.family(IpAddr::is_ipv4);
            object.ip6 = self.family(IpAddr::is_ipv6);
        }
        object
    }

    fn family(&self, is_member: fn(&IpAddr) -> bool) -> Option<Family> {
        let assignment = self
            .assignments
            .iter()
            .find(|a| is_member(&a.address.addr()))?;
        let routes = self
            .routes
            .iter()
            .filter(|route| is_member(&route.dst.addr()));
        let plain = |route: &Route| Route {
            mtu: None,
            advmss: None,
            priority: None,
            table: None,
            scope: None,
            ..*route
        };
        Some(Family {
            ip: assignment.address,
            gateway: assignment.gateway,
            routes: routes.map(plain).collect(),
        })
    }
}
