//! What the agent and the controller make of stored claims, for the fuzz targets.

use podlease_audit::node::Node;
use podlease_core::claims::{Claimant, Machine, Taken, absence, excess_of_free, returned};

use super::registry::StoredClaim;
use super::{key_of, state_of};
use crate::facts::{Nonce, Time};
use crate::kubernetes::Object;
use crate::report::{Claim, ClusterPool};

/// As a Node and a list of AddressClaims.
pub fn stored_claims(bytes: &[u8]) {
    let Ok((node, objects)) = serde_json::from_slice::<(Node, Vec<Object>)>(bytes) else {
        return;
    };
    let stored = objects
        .into_iter()
        .map(named_for_its_spec)
        .filter_map(StoredClaim::of);
    let claims = Vec::from_iter(stored.map(|stored| stored.claim));
    let state = state_of(&node);
    let machine = Machine {
        node: node.name().to_owned(),
        id: state.machine.clone(),
        boot: state.boot.clone(),
    };
    for claim in &claims {
        let _ = (key_of(claim), Taken::from(claim));
        let _ = claim
            .holder
            .as_ref()
            .map(|holder| absence(holder, Some(&state)));
        for wanted in claims.iter().filter_map(Claimant::of_claim) {
            machine.contest(claim, &wanted, Some(Nonce(4)));
        }
        assert!(returned(claim, Time::default()).is_none_or(|free| free.name() == claim.name()));
    }
    assert!(
        excess_of_free(&claims)
            .iter()
            .all(|claim| claim.holder.is_none())
    );
    for pool in ClusterPool::all_of(&claims) {
        assert!(pool.used + pool.kept <= claims.len());
    }
}

/// A fuzzer would seldom change the name and the address alike, so an object may leave its name out.
fn named_for_its_spec(mut object: Object) -> Object {
    if object.version.name.is_empty()
        && let Ok(claim) = serde_json::from_value::<Claim>(object.spec.clone())
    {
        object.version.name = claim.name();
    }
    object
}
