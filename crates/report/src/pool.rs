//! How full a range set is, as `status` prints it.

use podlease_text::{Screen, Table, Tone, count};
use serde::{Deserialize, Serialize};

use crate::{Advice, Large, NONE, Shortage};

/// The bar is the first thing to give way on a narrow terminal.
const BAR_WIDTHS: [usize; 3] = [20, 10, 0];
const NEARLY_FULL_PERCENT: usize = 90;

/// One range set, or with no `range_set` the addresses that none offers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub network: String,
    pub range_set: Option<usize>,
    pub ranges: Vec<String>,
    #[serde(default)]
    pub subnets: Vec<String>,
    /// The `perNode` ranges of which `ranges` is the node's share.
    #[serde(default)]
    pub share_of: Vec<String>,
    /// Whether all the nodes lease from `ranges`. The counts are still this node's alone.
    #[serde(
        rename = "clusterWide",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_cluster_wide: bool,
    pub ranges_from: Option<String>,
    pub size: Option<Large>,
    pub used: usize,
    pub live: usize,
    pub stale: usize,
    pub unknown: usize,
    pub held: usize,
    /// Of the stale and the unknown, at least so many are of pods that are gone. `None` if it cannot
    /// be told whether any is.
    #[serde(default)]
    pub leaked: Option<usize>,
    /// As `unused`, but zero while no ADD can succeed.
    pub free: Option<Large>,
    pub unused: Option<Large>,
    /// This and the rest are the whole network's.
    pub max_leases: Option<usize>,
    #[serde(default)]
    pub attachments: usize,
    /// `None` if nothing tells the ranges.
    pub can_allocate: Option<bool>,
    pub shortage: Option<Shortage>,
}

impl Pool {
    pub fn table(pools: &[Self], screen: Screen) -> String {
        let mut tables = BAR_WIDTHS
            .iter()
            .map(|&it| Self::with_bar(pools, it, screen));
        let table = tables.find(|it| it.fits(screen));
        let table = table.unwrap_or_else(|| Self::with_bar(pools, 0, screen));
        let mut text = table.on(screen);
        if screen.has_footers() {
            text += &screen.prose(
                "Counts are of addresses. USED includes STALE and UNKNOWN, which include LEAKED.",
            );
        }
        text
    }

    /// What the figures alone do not say, for each network. Its rows must stand together.
    pub fn remarks(pools: &[Self], screen: Screen) -> String {
        let mut text = String::new();
        for rows in pools.chunk_by(|a, b| (&a.node, &a.network) == (&b.node, &b.network)) {
            let pool = &rows[0];
            let node = pool.node.as_ref().map(|it| format!("{it}, "));
            let name = node.unwrap_or_default() + &pool.network;
            let mut say = |remark: String| text += &screen.prose(format_args!("{name}: {remark}."));
            if let Some(shortage) = &pool.shortage {
                let (fault, cure) = (&shortage.fault, shortage.cure_for(pool.node.as_deref()));
                say(format!("no new pod can get an address: {fault}; {cure}"));
            } else if pool.ranges_from.is_none() {
                say("the size is unknown, since no config gives the ranges and podlease has served no ADD".into());
            }
            if pool.is_cluster_wide && pool.node.is_none() {
                say(
                    "the pool is cluster-wide, and these are only this node's leases; \
                     `kubectl podlease status` shows how full it is"
                        .into(),
                );
            }
            for row in rows.iter().filter(|it| !it.share_of.is_empty()) {
                let (share, whole) = (row.ranges.join(", "), row.share_of.join(", "));
                say(format!("{share} is this node's share of {whole}"));
            }
            if let Some(max) = pool.max_leases {
                let attachments = count(pool.attachments, "pod interface");
                say(format!("{attachments}, and maxLeases is {max}"));
            }
            let sum = |of: fn(&Self) -> usize| rows.iter().map(of).fold(0, usize::saturating_add);
            let leaked = sum(|row| row.leaked.unwrap_or(0));
            // Each stale lease is a leak.
            let unknown =
                sum(|row| row.unknown).saturating_sub(leaked.saturating_sub(sum(|row| row.stale)));
            if unknown > 0 {
                say(format!(
                    "no pod can be seen for {}, which is how host-local's leaks look; \
                     {} says what to do",
                    count(unknown, "address"),
                    Advice::command("doctor", "").words(pool.node.as_deref())
                ));
            }
        }
        text
    }

    fn with_bar(pools: &[Self], bar_width: usize, screen: Screen) -> Table<10> {
        let ranges = if screen.is_narrow() {
            "SUBNET"
        } else {
            "RANGES"
        };
        let mut table = Table::new([
            "NODE", "NETWORK", ranges, "SIZE", "USED", "STALE", "UNKNOWN", "LEAKED", "FREE",
            "USAGE",
        ]);
        let cell = |n: Option<Large>| n.map_or(NONE.to_owned(), |n| n.cell(screen));
        for pool in pools {
            table.row([
                &pool.node.as_deref().unwrap_or(NONE),
                &pool.network,
                &pool.place(screen),
                &cell(pool.size),
                &pool.used,
                &pool.stale,
                &pool.unknown,
                &pool
                    .leaked
                    .map_or("?".to_owned(), |leaked| leaked.to_string()),
                &cell(pool.free),
                &pool.usage(bar_width),
            ]);
            for (header, n) in [
                ("STALE", pool.stale),
                ("UNKNOWN", pool.unknown),
                ("LEAKED", pool.leaked.unwrap_or(0)),
            ] {
                if n > 0 {
                    table.tone(header, Tone::Doubtful);
                }
            }
            table.tone("FREE", pool.tone());
        }
        if pools.iter().all(|it| it.node.is_none()) {
            table.hide(&["NODE"]);
        } else if screen.is_narrow() {
            table.hide_if_uniform(&["NETWORK"]);
        }
        table
    }

    fn place(&self, screen: Screen) -> String {
        match (self.range_set, &self.ranges_from) {
            (Some(_), _)
                if screen.is_narrow() && !self.subnets.is_empty() && self.share_of.is_empty() =>
            {
                self.subnets.join(" ")
            }
            (Some(_), _) => self.ranges.join(","),
            (None, Some(_)) => "(outside the ranges)".to_owned(),
            (None, None) => "(unknown)".to_owned(),
        }
    }

    /// What `n` addresses are of `whole`. It rounds down, so that only a full set looks full.
    fn share(&self, n: usize, whole: usize) -> Option<usize> {
        let share = (n as u128 * whole as u128).checked_div(self.size?.0);
        Some(share.map_or(whole, |share| share.min(whole as u128) as usize))
    }

    fn tone(&self) -> Tone {
        match self.share(self.used.saturating_sub(self.stale), 100) {
            _ if self.shortage.is_some() => Tone::Bad,
            Some(NEARLY_FULL_PERCENT..) | None => Tone::Doubtful,
            Some(_) => Tone::Good,
        }
    }

    fn usage(&self, width: usize) -> String {
        if self.is_cluster_wide {
            return "(cluster-wide)".to_owned();
        }
        let Some(percent) = self.share(self.used, 100) else {
            return String::new();
        };
        if width == 0 {
            return format!("{percent}%");
        }
        let firm = self.used.saturating_sub(self.stale);
        let mut bar = String::new();
        for (mark, up_to) in [
            ("#", firm.saturating_sub(self.unknown)),
            ("?", firm),
            ("~", self.used),
        ] {
            let length = self.share(up_to, width).unwrap_or(0);
            bar += &mark.repeat(length - bar.len());
        }
        format!("[{bar:.<width$}] {percent:>3}%")
    }
}
