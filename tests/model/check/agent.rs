//! The agent's part before it takes the lock. This stands in for `src/look/sweep.rs`.

use std::time::Duration;

use super::pod::id_of;
use super::world::World;
use crate::facts::Observation;
use crate::rules::{self, Ages, Clock, Listing, Occasion, Sandboxes, Sighting, Terms, Witnesses};

/// The model's clock moves only by more than this at a time.
const GRACE: Duration = Duration::from_secs(1);

/// What the runtime answered, and when.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Asked {
    pub pods: Vec<usize>,
    pub graces: u8,
}

pub struct Heard {
    listing: Listing,
    witnesses: Witnesses,
    ages: Ages,
}

fn uptime(graces: u8) -> Duration {
    2 * GRACE * u32::from(graces)
}

/// Notes the leases' ages in `world`. `None` if the agent does not believe the list.
pub fn hear(
    asked: &Asked,
    observation: &Observation,
    terms: Terms<'_>,
    world: &mut World,
) -> Option<Heard> {
    let before = observation.before.as_ref()?;
    let entries = rules::plan(before, observation, terms, Occasion::Look).left;
    let listing = Listing {
        list: asked.pods.iter().copied().map(id_of).collect(),
        asked: uptime(asked.graces),
        names_own_pod: true,
        is_of_docker: false,
    };
    let sighting = Sighting {
        entries: &entries,
        observation,
        reclaim: terms.reclaim,
        is_pod_network: true,
    };
    let witnesses = Witnesses::hear(&listing, &[sighting])?;
    let clock = Clock {
        uptime: uptime(world.graces),
        date: None,
    };
    world.ages.note(&entries, Some(&listing.list), clock);
    Some(Heard {
        listing,
        witnesses,
        ages: world.ages.clone(),
    })
}

impl Heard {
    pub fn occasion(&self) -> Occasion<'_> {
        Occasion::Agent(Sandboxes {
            listing: &self.listing,
            witnesses: &self.witnesses,
            ages: &self.ages,
            grace: GRACE,
            is_pod_network: true,
            has_invalid_config: false,
        })
    }
}
