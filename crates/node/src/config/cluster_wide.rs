//! Whereabouts' keys, which give one pool to the whole cluster.

use std::io::ErrorKind;
use std::net::IpAddr;

use ipnet::IpNet;

use super::address::{parse_address, parse_cidr, parse_host, parse_span};
use super::json::{Object, Value};
use super::{invalid, ranges};
use crate::cni::{self, Assignment, Code, Dns, Error, Route};
use crate::pool::{Gateway, PoolSpec, RangeSpec, Span, number, numbered};
use crate::report::AddressSpace;
use crate::text;

pub const RANGE_KEYS: [&str; 4] = ["range", "range_start", "range_end", "exclude"];
/// Beside those of a range.
pub const KEYS: [&str; 5] = [
    "ipRanges",
    "network_name",
    "dns",
    "addresses",
    "configuration_path",
];
/// They are accepted, so that a config needs no edit but its type.
pub const UNUSED_KEYS: [&str; 11] = [
    "enable_overlapping_ranges",
    "node_slice_size",
    "kubernetes",
    "log_file",
    "log_level",
    "leader_lease_duration",
    "leader_renew_deadline",
    "leader_retry_period",
    "reconciler_cron_expression",
    "sleep_for_race",
    "datastore",
];

const NODE_LOCAL_KEYS: [&str; 4] = ["subnet", "ranges", "podCIDRFile", "perNode"];

pub struct ClusterWide {
    pub spec: PoolSpec,
    /// For each range, its `exclude` as Whereabouts' error quotes it.
    pub exclusions: Vec<String>,
    /// `addresses`, which every pod gets.
    pub fixed: Vec<Assignment>,
    pub routes: Vec<Route>,
    pub dns: Dns,
}

impl ClusterWide {
    pub fn may_be(ipam: &Object<'_>) -> bool {
        ["range", "ipRanges", "configuration_path"]
            .iter()
            .any(|key| ipam.has(key))
    }

    /// `None` if neither `ipam` nor its flat file has a range. `has_router` tells whether the main
    /// plugin takes a subnet's first address when it is given no gateway.
    pub fn read(ipam: &Object<'_>, has_router: bool) -> Result<Option<Self>, Error> {
        let text = flat_file(ipam)?;
        let flat = Object::parse(&text).map_err(|error| error.after("ipam.configuration_path"))?;
        let get = |key: &str| match ipam.get(key) {
            own if own.is_empty() && flat.has(key) => flat.get(key),
            own => own,
        };
        let mut written = Vec::from_iter((!get("range").is_empty()).then(|| RANGE_KEYS.map(get)));
        for item in get("ipRanges").items()? {
            let missing = invalid(format!("{} has no range", item.path()));
            let object = item
                .object()?
                .filter(|object| !object.get("range").is_empty());
            written.push(
                object
                    .map(|object| RANGE_KEYS.map(|key| object.get(key)))
                    .ok_or(missing)?,
            );
        }
        if written.is_empty() {
            return Ok(None);
        }
        if let Some(key) = NODE_LOCAL_KEYS.iter().find(|key| !ipam.get(key).is_empty()) {
            return Err(mixed(ipam.get(key).path()));
        }
        if !get("node_slice_size").is_empty() {
            return Err(invalid("ipam.node_slice_size is not supported")
                .details("remove the key; podlease has no lock that slices would spare it"));
        }

        let gateway = match ranges::has_no_gateway(ipam) {
            true => None,
            false => address(&get("gateway"))?,
        };
        let mut pool = Self {
            spec: PoolSpec {
                space: Some(space(&get("network_name"))?),
                ..PoolSpec::default()
            },
            exclusions: Vec::new(),
            fixed: get("addresses")
                .items()?
                .map(fixed)
                .collect::<Result<_, _>>()?,
            routes: ranges::routes(get("routes"))?,
            dns: dns(get("dns"))?,
        };
        for range in written {
            pool.add(range, gateway, has_router)?;
        }
        let fixed = pool.fixed.iter().map(|fixed| fixed.address.addr());
        (pool.spec.exclude).extend(fixed.filter_map(|address| Span::new(address, address)));
        Ok(Some(pool))
    }

    fn add(
        &mut self,
        [range, start, end, exclude]: [Value<'_>; 4],
        gateway: Option<IpAddr>,
        has_router: bool,
    ) -> Result<(), Error> {
        let (subnet, span) = bounds(&range, &start, &end)?;
        let gateway = gateway.filter(|gateway| gateway.is_ipv4() == subnet.addr().is_ipv4());
        let mut texts = Vec::new();
        for item in exclude.items()? {
            let text = item.string()?.unwrap_or_default();
            let excluded =
                parse_span(&decimal(&text)).ok_or_else(|| ranges::bad_exclusion(&item, &text))?;
            self.spec.exclude.extend(excluded.intersection(&span));
            texts.push(text);
        }
        self.exclusions.push(texts.join(" "));
        let router = usable(subnet).first();
        let router = Span::new(router, router).filter(|_| has_router && gateway.is_none());
        self.spec.exclude.extend(router);
        self.spec.sets.push(vec![RangeSpec {
            subnet,
            start: Some(span.first()),
            end: Some(span.last()),
            gateway: gateway.map_or(Gateway::None, |gateway| Gateway::At(Some(gateway))),
        }]);
        Ok(())
    }
}

pub fn mixed(key: &str) -> Error {
    invalid(format!(
        "{key} gives node-local ranges, beside a cluster-wide range"
    ))
    .details("use either range and ipRanges, or subnet, ranges, podCIDRFile and perNode")
}

/// Whereabouts too passes over a file that is missing. Its installer gives the key a directory.
fn flat_file(ipam: &Object<'_>) -> Result<String, Error> {
    let Some(path) = super::path(&ipam.get("configuration_path"))? else {
        return Ok("{}".to_owned());
    };
    match text::read_file(&path, text::MAX_NAMED_FILE) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            Ok("{}".to_owned())
        }
        read => read.map_err(|error| {
            let msg = format!("open {}: {}", path.display(), cni::os_reason(&error));
            Error::new(Code::for_reading(&error), msg)
                .details("ipam.configuration_path must name a readable file")
        }),
    }
}

/// The subnet, and the part of it that may be leased.
fn bounds(range: &Value<'_>, start: &Value<'_>, end: &Value<'_>) -> Result<(IpNet, Span), Error> {
    let text = range.string()?.unwrap_or_default();
    let plain = decimal(&text);
    let bad_cidr = || {
        invalid(format!("invalid CIDR {text}: invalid CIDR address: {text}"))
            .details(format!("correct {}", range.path()))
    };
    let (cidr, first, last) = match plain.split_once('-') {
        Some((first, cidr)) => {
            let (first, cidr) = parse_address(first)
                .zip(parse_cidr(cidr))
                .ok_or_else(bad_cidr)?;
            (cidr, Some((first, range)), Some((cidr.addr(), range)))
        }
        None => (
            parse_cidr(&plain).ok_or_else(bad_cidr)?,
            address(start)?.zip(Some(start)),
            address(end)?.zip(Some(end)),
        ),
    };
    let subnet = cidr.trunc();
    let within = |given: Option<(IpAddr, &Value<'_>)>, default| match given {
        Some((address, key)) if !subnet.contains(&address) => Err(invalid(format!(
            "{}: {address} is not in {subnet}",
            key.path()
        ))),
        _ => Ok(given.map_or(default, |(address, _)| address)),
    };
    let (from, to) = (
        within(first, subnet.network())?,
        within(last, subnet.broadcast())?,
    );
    let span = Span::new(from, to).and_then(|span| span.intersection(&usable(subnet)));
    let blamed = last.or(first).map_or(range, |(_, key)| key).path();
    let empty = || {
        invalid(format!(
            "{blamed}: there is no usable address from {from} to {to}"
        ))
    };
    Ok((subnet, span.ok_or_else(empty)?))
}

/// All but the first and the last address, in IPv6 too. A subnet of one or two has none to spare.
fn usable(subnet: IpNet) -> Span {
    let (first, last) = (subnet.network(), subnet.broadcast());
    let inner = (number(last) - number(first) >= 3).then(|| {
        Span::new(
            numbered(number(first) + 1, first),
            numbered(number(last) - 1, last),
        )
    });
    inner.flatten().unwrap_or(subnet.into())
}

/// Whereabouts reads leading zeros as decimal, where others refuse them or read octal.
fn decimal(text: &str) -> String {
    let trimmed = |part: &str| {
        let digits = part.trim_end_matches(['.', '/', '-']).len();
        let zeros = part.bytes().take_while(|&byte| byte == b'0').count();
        part[zeros.min(digits.saturating_sub(1))..].to_owned()
    };
    match text.contains(':') {
        true => text.trim().to_owned(),
        false => text
            .trim()
            .split_inclusive(['.', '/', '-'])
            .map(trimmed)
            .collect(),
    }
}

fn address(value: &Value<'_>) -> Result<Option<IpAddr>, Error> {
    let parse = |text: &str| {
        let fault = || invalid(format!("{}: invalid IP address: {text}", value.path()));
        parse_host(&decimal(text)).ok_or_else(fault)
    };
    value.string()?.as_deref().map(parse).transpose()
}

fn space(value: &Value<'_>) -> Result<AddressSpace, Error> {
    let name = value.string()?.unwrap_or_default();
    AddressSpace::try_from(name.to_string())
        .map_err(|why| invalid(format!("{} cannot be {name:?}", value.path())).details(why))
}

fn fixed(item: Value<'_>) -> Result<Assignment, Error> {
    let fault = invalid(format!(
        "{} must have an address with a prefix length",
        item.path()
    ));
    let Some(object) = item.object()? else {
        return Err(fault);
    };
    let text = object.get("address").string()?.unwrap_or_default();
    Ok(Assignment {
        address: parse_cidr(&decimal(&text)).ok_or(fault)?,
        gateway: address(&object.get("gateway"))?,
    })
}

fn dns(value: Value<'_>) -> Result<Dns, Error> {
    let Some(dns) = value.object()? else {
        return Ok(Dns::default());
    };
    let list = |key| {
        let text = |item: Value<'_>| Ok(item.string()?.unwrap_or_default().into_owned());
        dns.get(key)
            .items()?
            .map(text)
            .collect::<Result<_, Error>>()
    };
    Ok(Dns {
        nameservers: list("nameservers")?,
        domain: dns.get("domain").string()?.map(String::from),
        search: list("search")?,
        options: list("options")?,
    })
}
