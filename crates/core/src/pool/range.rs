//! One range of a subnet, with host-local's defaults, rules and error texts.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::span::{self, Span};

/// A range as it was written down, not yet checked.
#[derive(Clone, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub struct RangeSpec {
    pub subnet: IpNet,
    pub start: Option<IpAddr>,
    pub end: Option<IpAddr>,
    pub gateway: Gateway,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gateway {
    /// The segment has no router.
    None,
    /// By default it is the subnet's first address.
    #[serde(untagged)]
    At(Option<IpAddr>),
}

impl Gateway {
    pub const DEFAULT: Self = Self::At(None);
}

impl From<IpNet> for RangeSpec {
    fn from(subnet: IpNet) -> Self {
        Self {
            subnet,
            start: None,
            end: None,
            gateway: Gateway::DEFAULT,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RangeError {
    #[error("empty range set")]
    EmptySet,
    #[error("mixed address families")]
    MixedFamilies,
    #[error("subnets {0} and {1} overlap")]
    Overlap(Span, Span),
    #[error("IPNet IP and Mask version mismatch")]
    MappedSubnet,
    #[error(
        "Network has host bits set. For a subnet mask of length {} the network address is {}",
        .0.prefix_len(),
        .0.network()
    )]
    HostBits(IpNet),
    #[error("RangeStart {0} not in network {1}")]
    Start(IpAddr, IpNet),
    #[error("RangeEnd {0} not in network {1}")]
    End(IpAddr, IpNet),
}

#[derive(Debug)]
pub struct Range {
    subnet: IpNet,
    span: Span,
    gateway: Option<IpAddr>,
}

impl Range {
    pub fn new(spec: &RangeSpec) -> Result<Self, RangeError> {
        let subnet = spec.subnet;
        if subnet.addr().to_canonical() != subnet.addr() {
            return Err(RangeError::MappedSubnet);
        }
        if subnet.addr() != subnet.network() {
            return Err(RangeError::HostBits(subnet));
        }

        // A subnet of one or two addresses has none to spare for a network, gateway or broadcast.
        let roomy = subnet.max_prefix_len() - subnet.prefix_len() >= 2;
        let first_host = span::next(subnet.network()).filter(|_| roomy);
        let last_host =
            span::previous(subnet.broadcast()).filter(|_| roomy && subnet.addr().is_ipv4());

        let start = spec.start.or(first_host).unwrap_or(subnet.network());
        if !subnet.contains(&start) {
            return Err(RangeError::Start(start, subnet));
        }
        // A start at the broadcast address is a range of one; host-local runs on past the subnet.
        let end = spec
            .end
            .unwrap_or(last_host.unwrap_or(subnet.broadcast()).max(start));
        match Span::new(start, end) {
            Some(span) if subnet.contains(&end) => {
                let gateway = match spec.gateway {
                    Gateway::At(given) => given.or(first_host),
                    Gateway::None => None,
                };
                Ok(Self {
                    subnet,
                    span,
                    gateway,
                })
            }
            // With the ends reversed, host-local blames the start if one was given.
            None if spec.start.is_some() && subnet.contains(&end) => {
                Err(RangeError::Start(start, subnet))
            }
            _ => Err(RangeError::End(end, subnet)),
        }
    }

    pub fn subnet(&self) -> IpNet {
        self.subnet
    }

    pub fn span(&self) -> Span {
        self.span
    }

    pub fn gateway(&self) -> Option<IpAddr> {
        self.gateway
    }

    pub fn is_ipv4(&self) -> bool {
        self.subnet.addr().is_ipv4()
    }

    pub(super) fn without_gateway(&self) -> impl Iterator<Item = Span> {
        let pieces = match self.gateway.filter(|&gateway| self.span.contains(gateway)) {
            Some(gateway) => [self.span.below(gateway), self.span.above(gateway)],
            None => [Some(self.span), None],
        };
        pieces.into_iter().flatten()
    }
}
