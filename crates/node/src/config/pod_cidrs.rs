//! The `podCIDRFile`: a plain list, flannel's `subnet.env` or a Node as JSON.

use std::fmt;
use std::io::ErrorKind;
use std::path::Path;

use ipnet::IpNet;
use podlease_audit::node::Node;
use serde_json::{Value, json};

use super::PoolFault;
use super::address::{parse_cidr, unmapped};
use crate::cni::{Code, Error, os_reason};
use crate::pool::RangeSpec;
use crate::text;

/// Where podlease-sync writes it.
pub const DEFAULT_FILE: &str = "/run/podlease/pod-cidrs";

/// No podCIDR is wider, but a line that was cut short is: `10.244.1.0/2`.
const SHORTEST_PREFIX_WITH_HOST_BITS: u8 = 16;

/// The Node for whose sake podlease-sync withholds a podCIDR, as the file's comment names it.
/// Other nodes read these words in the Node's condition, whatever their release, so they must stay.
#[derive(Debug, PartialEq)]
pub struct Rival {
    pub name: String,
    pub is_older: bool,
}

impl Rival {
    pub fn named_in(comment: &str) -> Option<Self> {
        [true, false].into_iter().find_map(|is_older| {
            let (_, rest) = comment.split_once(Self::introduction(is_older))?;
            // A name that has no end was cut short, and could be taken for another.
            let name = rest.split_once(';')?.0.to_owned();
            Some(Self { name, is_older })
        })
    }

    fn introduction(is_older: bool) -> &'static str {
        match is_older {
            true => "of the older node ",
            false => "of the younger node ",
        }
    }
}

impl fmt::Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::introduction(self.is_older), self.name)
    }
}

/// What a `podCIDRFile` says.
#[derive(Debug, Default, PartialEq)]
pub struct PodCidrFile {
    /// In the file's order, with host bits cleared.
    pub cidrs: Vec<IpNet>,
    /// The text after each `#`. It explains a file without CIDRs.
    pub comments: Vec<String>,
}

impl PodCidrFile {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut file = Self::default();
        if text.trim_start().starts_with('{') {
            let node = read_node(text).map_err(|fault| format!("not a Node as JSON: {fault}"))?;
            for word in node.pod_cidr_texts() {
                file.cidrs.push(pod_cidr(word)?);
            }
        } else {
            for (line, number) in text.lines().zip(1..) {
                let read = line.split('\r').try_for_each(|line| file.read_line(line));
                read.map_err(|fault| format!("line {number}: {fault}"))?;
            }
        }
        let mut seen = std::collections::BTreeSet::new();
        file.cidrs.retain(|&cidr| seen.insert(cidr));
        Ok(file)
    }

    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let (mut list, comment) = line.split_once('#').unwrap_or((line, ""));
        if !comment.trim().is_empty() {
            self.comments.push(comment.trim().to_owned());
        }
        if let Some((key, value)) = list.split_once('=') {
            let key = key
                .split_whitespace()
                .last()
                .unwrap_or("")
                .to_ascii_uppercase();
            match key.strip_prefix("FLANNEL_") {
                Some("SUBNET" | "IPV6_SUBNET") => list = value,
                Some(_) => return Ok(()),
                None => return Err(format!("{key} is not a variable of flannel's subnet.env")),
            }
        }
        // Brackets and quotes come from jsonpath and jq, NULs from a power cut, and a mark in the
        // middle from joining two files.
        let separates = |c: char| c.is_whitespace() || ",;[]\"'\0\u{feff}".contains(c);
        for word in list.split(separates) {
            if !matches!(word, "" | "<none>" | "null") {
                self.cidrs.push(pod_cidr(word)?);
            }
        }
        Ok(())
    }
}

fn read_node(text: &str) -> Result<Node, String> {
    // Case matters in no form of the file.
    let node = serde_json::from_str(&text.to_ascii_lowercase()).and_then(|mut node: Value| {
        // Nothing else in it may fail an ADD.
        let mut spec = node.get_mut("spec").map(Value::take).unwrap_or_default();
        if let Some(Value::Array(cidrs)) = spec.get_mut("podcidrs") {
            cidrs.retain(|cidr| !cidr.is_null());
        }
        serde_json::from_value::<Node>(json!({"spec": spec}))
    });
    match node {
        Ok(node) if node.has_spec() => Ok(node),
        Ok(_) => Err("it has no spec; name one node to kubectl".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

fn pod_cidr(word: &str) -> Result<IpNet, String> {
    let quoted = text::clip(word, 60);
    match parse_cidr(word).map(unmapped) {
        None => Err(format!("{quoted:?} is not a CIDR")),
        Some(cidr)
            if cidr != cidr.trunc() && cidr.prefix_len() < SHORTEST_PREFIX_WITH_HOST_BITS =>
        {
            Err(format!(
                "{quoted:?} looks cut short: its network would be {}",
                cidr.trunc()
            ))
        }
        Some(cidr) => Ok(cidr.trunc()),
    }
}

/// Reads the file at `path` into one range set per family, in the file's order.
pub fn range_sets(path: &Path) -> Result<Vec<Vec<RangeSpec>>, Error> {
    Ok(by_family(&read(path).map_err(|fault| fault.error)?))
}

pub fn by_family(cidrs: &[IpNet]) -> Vec<Vec<RangeSpec>> {
    let leads = |cidr: &IpNet| {
        cidrs
            .first()
            .is_some_and(|it| it.addr().is_ipv4() == cidr.addr().is_ipv4())
    };
    let (leading, other): (Vec<_>, Vec<_>) = cidrs.iter().copied().partition(leads);
    let sets = [leading, other].into_iter().filter(|set| !set.is_empty());
    sets.map(|set| set.into_iter().map(RangeSpec::from).collect())
        .collect()
}

/// Fails unless the file has at least one.
pub fn read(path: &Path) -> Result<Vec<IpNet>, PoolFault> {
    let name = format!("podCIDRFile {}", path.display());
    let wait = "waiting for this node's podCIDR; podlease-sync or flannel writes the file";
    let text = text::read_file(path, text::MAX_NAMED_FILE).map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            Error::new(Code::TryAgainLater, format!("{name} does not exist")).details(wait)
        }
        _ => Error::new(
            Code::for_reading(&error),
            format!("{name}: {}", os_reason(&error)),
        ),
    })?;
    let file = PodCidrFile::parse(&text).map_err(|fault| {
        Error::new(Code::InvalidConfig, format!("{name}: {fault}"))
            .details("it must hold a list of CIDRs, flannel's subnet.env or a Node as JSON")
    })?;
    if file.cidrs.is_empty() {
        let why = if file.comments.is_empty() {
            wait.to_owned()
        } else {
            file.comments.join(" ")
        };
        let error = Error::new(Code::TryAgainLater, format!("{name} holds no CIDR")).details(why);
        let rival = Rival::named_in(&error.details);
        return Err(PoolFault { error, rival });
    }
    Ok(file.cidrs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_writer_gives_the_same_cidrs() {
        let expected: Vec<IpNet> = vec![
            "10.1.2.0/24".parse().unwrap(),
            "fd00:1::/64".parse().unwrap(),
        ];
        for text in [
            "10.1.2.0/24,fd00:1::/64",
            "# node a\r\n\r\n10.1.2.0/24 # first\r\n\tFD00:1::/64\r\n10.1.2.0/24",
            "10.1.2.0/24\rfd00:1::/64\r",
            r#"["10.1.2.0/24","fd00:1::/64"]"#,
            "[10.1.2.0/24 fd00:1::/64]",
            "FLANNEL_NETWORK=10.1.0.0/16\nFLANNEL_SUBNET=10.1.2.1/24\nFLANNEL_MTU=1450\n\
             FLANNEL_IPV6_NETWORK=fd00::/16\nexport FLANNEL_IPV6_SUBNET=\"fd00:1::1/64\"\n",
            r#"{"kind":"Node","spec":{"podCIDR":"10.1.2.0/24","podCIDRs":["10.1.2.0/24","fd00:1::/64"]}}"#,
        ] {
            assert_eq!(PodCidrFile::parse(text).unwrap().cidrs, expected, "{text}");
        }
    }

    #[test]
    fn a_doubtful_file_is_refused_with_the_cause() {
        for (text, cause) in [
            ("\n10.1.2.0", "line 2: \"10.1.2.0\" is not a CIDR"),
            ("10.244.1.0/2", "cut short"),
            ("CLUSTER_CIDR=10.0.0.0/8", "CLUSTER_CIDR is not a variable"),
            (r#"{"kind":"List","items":[]}"#, "no spec"),
        ] {
            let fault = PodCidrFile::parse(text).unwrap_err();
            assert!(fault.contains(cause), "{fault}");
        }
    }
}
