//! Nodes whose podCIDRs overlap.

use super::{NodeCidr, describe_cidrs, node_names};
use crate::report::{Check, Report};
use podlease_text::Severity;

/// Two CIDRs overlap only if one contains the other, so each finding is one CIDR with all inside it.
pub fn check<'a>(mut sorted: &[NodeCidr<'a>], report: &mut Report<'a>) {
    while let Some(&(widest, owner)) = sorted.first() {
        let inside = sorted.iter().take_while(|(cidr, _)| widest.contains(cidr));
        let (nested, rest) = sorted.split_at(inside.count());
        if node_names(nested).any(|node| node != owner) {
            let message = format!("podCIDRs overlap: {}", describe_cidrs(nested));
            report.add(
                Severity::Problem,
                Check::CidrOverlap,
                message,
                node_names(nested),
            );
        }
        sorted = rest;
    }
}
