//! The keys that hold addresses: ranges, exclusions, routes and requests.

use std::net::IpAddr;

use ipnet::IpNet;

use super::address::{parse_address, parse_cidr, parse_host, parse_span, unmapped};
use super::invalid;
use super::json::{Object, Value};
use crate::cni::{Error, Route};
use crate::pool::{Gateway, RangeSpec, Span};

pub const RANGE_KEYS: [&str; 4] = ["subnet", "rangeStart", "rangeEnd", "gateway"];
pub const ROUTE_KEYS: [&str; 7] = ["dst", "gw", "mtu", "advmss", "priority", "table", "scope"];

fn invalid_at(value: &Value<'_>, msg: String) -> Error {
    invalid(msg).details(format!("correct {}", value.path()))
}

fn address(value: Value<'_>) -> Result<Option<IpAddr>, Error> {
    // A wrong type fails even in an occurrence that a later one replaces.
    value.string()?;
    let value = value.last_only();
    let parse = |text: &str| {
        parse_address(text).ok_or_else(|| invalid_at(&value, format!("invalid IP address: {text}")))
    };
    value.string()?.as_deref().map(parse).transpose()
}

fn gateway(value: Value<'_>) -> Result<Gateway, Error> {
    match is_none(&value) {
        true => Ok(Gateway::None),
        false => address(value).map(Gateway::At),
    }
}

/// Whether `object` has `"gateway": "none"`.
pub fn has_no_gateway(object: &Object<'_>) -> bool {
    is_none(&object.get("gateway"))
}

fn is_none(value: &Value<'_>) -> bool {
    matches!(value.string(), Ok(Some(text)) if text.trim().eq_ignore_ascii_case("none"))
}

/// With no subnet beside it, `"gateway": "none"` stands for each range that names no gateway.
pub fn inherit_no_gateway(object: &Object<'_>, sets: &mut [Vec<RangeSpec>]) {
    if has_no_gateway(object) && !object.get("subnet").is_given() {
        let unnamed = sets
            .iter_mut()
            .flatten()
            .filter(|it| it.gateway == Gateway::DEFAULT);
        unnamed.for_each(|it| it.gateway = Gateway::None);
    }
}

/// Unlike an address, a CIDR that is `null` or empty is an error.
pub fn cidr(value: &Value<'_>) -> Result<Option<IpNet>, Error> {
    let text = value.string()?.unwrap_or_default();
    match parse_cidr(&text) {
        None if value.is_given() => Err(invalid_at(value, format!("invalid CIDR address: {text}"))),
        cidr => Ok(cidr),
    }
}

/// The range that `object` describes, if it has a subnet.
pub fn range(object: &Object<'_>) -> Result<Option<RangeSpec>, Error> {
    let [subnet, start, end, gateway] = RANGE_KEYS.map(|key| object.get(key));
    let (start, end, gateway) = (address(start)?, address(end)?, self::gateway(gateway)?);
    Ok(cidr(&subnet)?.map(|subnet| RangeSpec {
        subnet,
        start,
        end,
        gateway,
    }))
}

/// Appends a list of range sets to `sets`.
pub fn append_sets(list: Value<'_>, sets: &mut Vec<Vec<RangeSpec>>) -> Result<(), Error> {
    for set in list.items()? {
        let mut ranges = Vec::new();
        for item in set.items()? {
            let msg = || format!("invalid range set {}: IP <nil> not v4 nor v6", sets.len());
            let spec = item
                .without_nulls()
                .object()?
                .as_ref()
                .map(range)
                .transpose()?;
            ranges.push(
                spec.flatten()
                    .ok_or_else(|| invalid(msg()).details("a range has no subnet"))?,
            );
        }
        sets.push(ranges);
    }
    Ok(())
}

/// The objects in `ipam.ranges`, unchecked.
pub fn range_objects<'a>(ipam: &Object<'a>) -> Result<Vec<Object<'a>>, Error> {
    let mut objects = Vec::new();
    for set in ipam.get("ranges").items()? {
        for range in set.items()? {
            objects.extend(range.object()?);
        }
    }
    Ok(objects)
}

pub fn exclusions(list: Value<'_>) -> Result<Vec<Span>, Error> {
    let span = |item: Value<'_>| {
        let text = item.string()?.unwrap_or_default();
        parse_span(&text).ok_or_else(|| bad_exclusion(&item, &text))
    };
    list.items()?.map(span).collect()
}

pub fn bad_exclusion(item: &Value<'_>, text: &str) -> Error {
    invalid(format!("invalid entry in exclude: {text:?}")).details(format!(
        "{} must be an address, a CIDR, or first-last in ascending order",
        item.path()
    ))
}

pub fn routes(list: Value<'_>) -> Result<Vec<Route>, Error> {
    let mut routes = Vec::new();
    for item in list.items()? {
        let Some(route) = item.last_only().object()? else {
            continue;
        };
        let [dst, gw, mtu, advmss, priority, table, scope] = ROUTE_KEYS.map(|key| route.get(key));
        let number = |value: Value<'_>| value.number::<i64>("a whole number");
        let nonzero = |value: Value<'_>| number(value).map(|n| n.filter(|&n| n != 0));
        routes.push(Route {
            dst: unmapped(
                cidr(&dst)?.ok_or_else(|| invalid(format!("{} is missing", dst.path())))?,
            ),
            gw: address(gw)?,
            mtu: nonzero(mtu)?,
            advmss: nonzero(advmss)?,
            priority: nonzero(priority)?,
            table: number(table)?,
            scope: number(scope)?,
        });
    }
    Ok(routes)
}

/// An address with or without a prefix length.
pub fn host(value: &Value<'_>) -> Result<IpAddr, Error> {
    let text = value.string()?.unwrap_or_default();
    parse_host(&text).ok_or_else(|| match &*text {
        "" => invalid_at(
            value,
            "cannot understand ip: IP <nil> not v4 nor v6".to_owned(),
        ),
        _ => invalid_at(value, format!("invalid IP address {text}")),
    })
}
