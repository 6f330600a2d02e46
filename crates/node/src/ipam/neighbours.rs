//! Listing the leases of the node's other networks, any of which may be on a mount that hangs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::net::IpAddr;
use std::path::{self, PathBuf};

use super::Target;
use crate::facts::{Neighbour, Neighbours};
use crate::kernel::{self, Watchdog};
use crate::store::{self, DirectoryId};

/// Gives each target those in the `dataDir` of any target, and those in the node's roster.
pub fn list(watchdog: &mut Watchdog, targets: &mut [Target<'_>]) {
    let names = names_by_lease_dir(targets);
    let lease_dirs = Vec::from_iter(names.keys().map(PathBuf::as_path));
    let listed = watchdog.each(&lease_dirs, |index| {
        let lease_dir = lease_dirs[index];
        let leases = store::leases_in(lease_dir)?;
        let may_hang = kernel::is_shared_filesystem(File::open(lease_dir)?);
        Ok((store::directory_id(lease_dir)?, may_hang, leases))
    });

    let (mut neighbours, mut numbers) = (Neighbours::default(), BTreeMap::new());
    for ((lease_dir, name), listed) in names.iter().zip(listed) {
        let Ok::<(DirectoryId, bool, BTreeSet<IpAddr>), _>((id, may_hang, leases)) = listed else {
            continue;
        };
        let neighbour = Neighbour {
            name: name.clone(),
            lease_dir: (!may_hang).then(|| lease_dir.clone()),
        };
        // A symlink can give one network two names.
        numbers
            .entry(id)
            .or_insert_with(|| neighbours.add(neighbour, leases));
    }
    for target in targets {
        let own = store::directory_id(&store::lease_dir(target.location)).ok();
        let own = own.and_then(|id| numbers.get(&id).copied());
        target.observation.neighbours = neighbours.of(own);
    }
}

fn names_by_lease_dir(targets: &[Target<'_>]) -> BTreeMap<PathBuf, String> {
    let absolute = |path: PathBuf| path::absolute(&path).unwrap_or(path);
    let mut names = BTreeMap::new();
    let pool = match targets {
        [only] => only.pool,
        _ => None,
    };
    for lease_dir in store::lease_dirs_in_roster(pool) {
        names.insert(lease_dir.clone(), lease_dir.display().to_string());
    }
    for data_dir in BTreeSet::from_iter(targets.iter().map(|target| &target.location.data_dir)) {
        for name in store::names_in(data_dir).unwrap_or_default() {
            names.insert(absolute(data_dir.join(&name)), name);
        }
    }
    // A network needs no listing of its own leases, of which there may be many.
    if let [only] = targets {
        names.remove(&absolute(store::lease_dir(only.location)));
    }
    names
}
