//! Ranges and the choice of an address. Pure: no disk and no clock.
//!
//! The policy is host-local's round-robin, which starts after the address leased last, except that
//! addresses released a moment ago are left to rest while any other is free.

mod division;
#[cfg(test)]
mod model;
mod range;
mod span;

use std::fmt;
use std::net::IpAddr;

use podlease_report::AddressSpace;
use serde::{Deserialize, Serialize};

pub use division::{Division, is_claimed};
pub use range::{Gateway, Range, RangeError, RangeSpec};
use span::SpanSet;
pub use span::{Span, number, numbered};

/// A pool as it was written down, not yet checked.
#[derive(Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct PoolSpec {
    pub sets: Vec<Vec<RangeSpec>>,
    pub exclude: Vec<Span>,
    /// The ranges of which `sets` has only this node's share.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub divisions: Vec<Division>,
    /// Where addresses are claimed: those in `divisions`, or all if there are none.
    #[serde(
        rename = "networkName",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub space: Option<AddressSpace>,
}

impl PoolSpec {
    /// Whether other nodes lease from the same ranges.
    pub fn is_cluster_wide(&self) -> bool {
        self.space.is_some() && self.divisions.is_empty()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    #[error("invalid range set {0}: {1}")]
    InvalidSet(usize, RangeError),
    #[error("range set {0} overlaps with {1}")]
    SetsOverlap(usize, usize),
}

/// Range sets that do not overlap. An attachment gets one address from each.
#[derive(Debug, Default)]
pub struct Pool {
    spec: PoolSpec,
    sets: Vec<RangeSet>,
    /// Every range with the index of its set, in address order.
    by_address: Vec<(Span, usize)>,
}

impl Pool {
    pub fn new(spec: PoolSpec) -> Result<Self, PoolError> {
        let excluded = SpanSet::new(spec.exclude.clone());
        let mut sets = Vec::new();
        let mut by_address = Vec::new();
        for (index, ranges) in spec.sets.iter().enumerate() {
            let set = RangeSet::new(ranges, &excluded);
            let set = set.map_err(|error| PoolError::InvalidSet(index, error))?;
            by_address.extend(set.ranges.iter().map(|range| (range.span(), index)));
            sets.push(set);
        }
        if let Some((first, second)) = span::sort_and_find_overlap(&mut by_address) {
            return Err(PoolError::SetsOverlap(first, second));
        }
        Ok(Self {
            spec,
            sets,
            by_address,
        })
    }

    pub fn spec(&self) -> &PoolSpec {
        &self.spec
    }

    pub fn sets(&self) -> &[RangeSet] {
        &self.sets
    }

    /// The index of the set that spans `address`, whether or not it may be leased.
    pub fn set_of(&self, address: IpAddr) -> Option<usize> {
        let at = self
            .by_address
            .partition_point(|(span, _)| span.last() < address);
        let &(span, index) = self.by_address.get(at)?;
        span.contains(address).then_some(index)
    }

    /// The index of the set that may lease `address`.
    pub fn set_offering(&self, address: IpAddr) -> Option<usize> {
        self.set_of(address)
            .filter(|&index| self.sets[index].offers(address))
    }

    pub fn offers(&self, address: IpAddr) -> bool {
        self.set_offering(address).is_some()
    }

    /// For each family, the span from its lowest address to its highest.
    pub fn extents(&self) -> impl Iterator<Item = Span> {
        let families =
            (self.by_address).chunk_by(|(a, _), (b, _)| a.first().is_ipv4() == b.first().is_ipv4());
        families.filter_map(|ranges| Span::new(ranges.first()?.0.first(), ranges.last()?.0.last()))
    }

    /// Whether `set` is this node's share of ranges that all the nodes divide.
    pub fn is_share(&self, set: &RangeSet) -> bool {
        let mut starts = set.ranges().iter().map(|it| it.span().first());
        starts.any(|it| self.division_of(it).is_some())
    }

    /// This node's part of a divided range, as far as it may be leased.
    pub fn shares_of(&self, division: &Division) -> Vec<Span> {
        let spans = self.by_address.iter().map(|&(span, _)| span);
        spans
            .filter(|it| division.range.contains(it.first()))
            .collect()
    }

    /// The range that holds `address`, if that is divided among the nodes.
    pub fn division_of(&self, address: IpAddr) -> Option<&Division> {
        let mut divisions = self.spec.divisions.iter();
        divisions.find(|it| it.range.contains(address))
    }
}

/// One or more disjoint ranges of one family, in the config's order.
#[derive(Debug)]
pub struct RangeSet {
    ranges: Vec<Range>,
    /// The ranges less their gateways and the exclusions, in the order of the round-robin.
    usable: Vec<Span>,
}

impl RangeSet {
    fn new(specs: &[RangeSpec], excluded: &SpanSet) -> Result<Self, RangeError> {
        let ranges: Vec<Range> = specs.iter().map(Range::new).collect::<Result<_, _>>()?;
        let first = ranges.first().ok_or(RangeError::EmptySet)?;
        if ranges
            .iter()
            .any(|range| range.is_ipv4() != first.is_ipv4())
        {
            return Err(RangeError::MixedFamilies);
        }
        let mut spans: Vec<_> = ranges.iter().map(Range::span).zip(0..).collect();
        if let Some((a, b)) = span::sort_and_find_overlap(&mut spans) {
            return Err(RangeError::Overlap(ranges[a].span(), ranges[b].span()));
        }
        let mut usable = Vec::new();
        for span in ranges.iter().flat_map(Range::without_gateway) {
            excluded.subtract_from(span, &mut usable);
        }
        Ok(Self { ranges, usable })
    }

    pub fn ranges(&self) -> &[Range] {
        &self.ranges
    }

    pub fn is_ipv4(&self) -> bool {
        self.ranges.iter().all(Range::is_ipv4)
    }

    pub fn range_of(&self, address: IpAddr) -> Option<&Range> {
        self.ranges
            .iter()
            .find(|range| range.span().contains(address))
    }

    /// Whether `address` is in a range, and is neither that range's gateway nor excluded.
    pub fn offers(&self, address: IpAddr) -> bool {
        self.usable.iter().any(|span| span.contains(address))
    }

    /// The addresses that the set offers.
    pub fn usable(&self) -> &[Span] {
        &self.usable
    }

    /// How many addresses the set offers.
    pub fn size(&self) -> u128 {
        self.usable
            .iter()
            .map(Span::size)
            .fold(0, u128::saturating_add)
    }

    /// Each address on offer once, starting after `cursor` and ending with it.
    pub fn lap(&self, cursor: Option<IpAddr>) -> impl Iterator<Item = IpAddr> {
        let (passed, ahead) = self.usable.split_at(self.spans_up_to(cursor));
        // Of the spans that begin at or before the cursor, only the last can reach beyond it.
        let (passed, up_to_cursor, after_cursor) = match (passed.split_last(), cursor) {
            (Some((last, earlier)), Some(cursor)) if last.contains(cursor) => {
                (earlier, Span::new(last.first(), cursor), last.above(cursor))
            }
            _ => (passed, None, None),
        };
        let whole = ahead.iter().chain(passed).copied();
        let spans = after_cursor.into_iter().chain(whole).chain(up_to_cursor);
        spans.flat_map(Span::addresses)
    }

    /// How many usable spans begin at or before `cursor`, in the order of the round-robin.
    fn spans_up_to(&self, cursor: Option<IpAddr>) -> usize {
        let Some(cursor) = cursor else { return 0 };
        let mut usable = self.usable.iter().peekable();
        let mut count = 0;
        for range in self.ranges.iter().map(Range::span) {
            let holds_cursor = range.contains(cursor);
            let is_passed = |span: &&Span| {
                range.contains(span.first()) && (!holds_cursor || span.first() <= cursor)
            };
            while usable.next_if(is_passed).is_some() {
                count += 1;
            }
            if holds_cursor {
                return count;
            }
        }
        0
    }

    /// The order in which free addresses are leased. `resting` lists those released a moment ago,
    /// longest-free first. With `only_resting`, no other is free, and the lap is left out.
    pub fn candidates<'a>(
        &'a self,
        cursor: Option<IpAddr>,
        resting: &'a [IpAddr],
        only_resting: bool,
    ) -> impl Iterator<Item = IpAddr> {
        let lap = (!only_resting).then(|| self.lap(cursor));
        let rested = lap.into_iter().flatten().filter(|it| !resting.contains(it));
        rested.chain(resting.iter().copied().filter(|&it| self.offers(it)))
    }
}

/// host-local's form, which its error texts carry: `first-last`, joined by commas.
impl fmt::Display for RangeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, range) in self.ranges.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            write!(f, "{separator}{}", range.span())?;
        }
        Ok(())
    }
}
