//! The agent's refusals in words. A full range has Whereabouts' `msg`, which users search for.

use podlease_core::claims::{ClaimAnswer, Fullness};

use crate::claims;
use crate::cni::{Code, Error};
use crate::facts::FailureCause;
use crate::pool::Pool;
use crate::text::count;

/// `None` if nothing was refused. `exclusions` has those of each range set, as they were written.
pub fn of(
    answer: &ClaimAnswer,
    pool: &Pool,
    exclusions: &[String],
    store: &str,
) -> Option<(FailureCause, Error)> {
    let unclaimed = |why: &str| {
        Error::new(
            Code::TryAgainLater,
            format!("cannot claim an address: {why}"),
        )
    };
    Some(match answer {
        ClaimAnswer::Granted(_) => return None,
        ClaimAnswer::Full(fullness) => (
            FailureCause::ClusterPoolFull,
            full(fullness, pool, exclusions),
        ),
        ClaimAnswer::Taken {
            address, holder, ..
        } => {
            let index = pool.set_of(*address).unwrap_or_default();
            let set = pool.sets().get(index).map(ToString::to_string);
            let msg = format!(
                "failed to allocate for range {index}: \
                 requested IP address {address} is not available in range set {}",
                set.unwrap_or_default()
            );
            let error =
                Error::new(Code::RequestRefused, msg).details(format!("it is held by {holder}"));
            (FailureCause::RequestRefused, error)
        }
        ClaimAnswer::Blind => {
            let error = unclaimed(&format!("podlease-agent cannot see {store}"));
            let advice = "add the config's dataDir to the chart's extraDataDirs";
            (FailureCause::NoClaim, error.details(advice))
        }
        ClaimAnswer::Barred(why) | ClaimAnswer::Refused(why) => {
            (FailureCause::NoClaim, unclaimed(why))
        }
        ClaimAnswer::Unanswered(why) => {
            let mut advice =
                "this network needs the API server, and podlease-agent --cluster-pools \
                              on this node, which the chart's clusterPools.enabled gives"
                    .to_owned();
            if !pool.spec().is_cluster_wide() {
                advice += &format!(
                    "; if the agent is gone for good, remove {}",
                    claims::DIRECTORY
                );
            }
            (FailureCause::NoClaim, unclaimed(why).details(advice))
        }
    })
}

pub fn full(fullness: &Fullness, pool: &Pool, exclusions: &[String]) -> Error {
    let set = pool.sets().get(fullness.set);
    let Some((set, range)) = set.and_then(|set| Some((set, set.ranges().first()?))) else {
        return Error::new(Code::Exhausted, "the agent has no address to give");
    };
    let msg = format!(
        "error at storage engine: Could not allocate IP in range: \
         ip: {} / - {} / range: {} / excludeRanges: [{}]",
        range.span().first(),
        range.span().last(),
        range.subnet(),
        exclusions.get(fullness.set).map_or("", String::as_str),
    );
    let holders = fullness.holders.iter();
    let holders = holders.map(|(address, holder)| format!("; {address} is held by {holder}"));
    Error::new(Code::Exhausted, msg).details(match set.size() {
        0 => "the gateway and exclude leave no address; widen the range".to_owned(),
        size => format!(
            "the cluster-wide range has {}{}. `kubectl get addressclaims` lists the holders",
            count(size, "address"),
            String::from_iter(holders)
        ),
    })
}
