//! What each verb reads from the config, and hands to the rules.

use std::net::IpAddr;

use crate::cni::{AddResult, Args, AttachmentId, Code, Dns, Error, Route};
use crate::config::{self, ClusterWide, Config, Settings};
use crate::facts::FailureCause;
use crate::pool::Pool;
use crate::rules::Request;
use crate::{ipam, kernel, store};

pub fn add(
    config: &Config<'_>,
    owner: AttachmentId,
    netns: &str,
    args: Args<'_>,
) -> Result<AddResult, Error> {
    let input = AddInput::read(config, args).inspect_err(|error| {
        // One pod's own request must not make the whole network look broken.
        let cause = match config.requests(args) {
            Ok(_) => FailureCause::of_input(error.code),
            Err(_) => FailureCause::RequestRefused,
        };
        store::note_failed_add(&config.location, &owner, args.pod().as_ref(), cause, error);
    })?;
    let request = Request {
        pod: args.pod(),
        starter: args.starter(&owner.container),
        owner,
        sandbox: kernel::sandbox_at(netns),
        recorder: kernel::recorder(),
        addresses: input.addresses,
        claim: None,
    };
    let (location, pool) = (&config.location, &input.pool);
    let (exclusions, fixed) = (input.cluster_wide)
        .map(|keys| (keys.exclusions, keys.fixed))
        .unwrap_or_default();
    let mut assignments = match &pool.spec().space {
        None => ipam::lease(location, input.settings, pool, &request, netns)?,
        Some(space) => {
            let pool = (pool, space, &exclusions[..]);
            ipam::lease_and_claim(location, input.settings, pool, &request, netns)?
        }
    };
    assignments.extend(fixed);
    Ok(AddResult {
        assignments,
        routes: input.routes,
        dns: input.dns,
    })
}

/// All that ADD reads before it opens the store.
struct AddInput {
    settings: Settings,
    routes: Vec<Route>,
    addresses: Vec<IpAddr>,
    pool: Pool,
    cluster_wide: Option<ClusterWide>,
    dns: Dns,
}

impl AddInput {
    fn read(config: &Config<'_>, args: Args<'_>) -> Result<Self, Error> {
        let settings = config.settings()?;
        let mut routes = config.routes()?;
        let addresses = config.requests(args)?;
        let pool = config.pool()?;
        config::require_ranges(&pool)?;
        if config.pod_cidr_file()?.is_some() {
            // The config's author cannot know the node's families, and such a route has no way out.
            let has_family = |ipv4| pool.sets().iter().any(|set| set.is_ipv4() == ipv4);
            routes.retain(|route| route.gw.is_some() || has_family(route.dst.addr().is_ipv4()));
        }
        Ok(Self {
            settings,
            routes,
            addresses,
            pool,
            cluster_wide: config.cluster_wide()?,
            dns: config.dns()?,
        })
    }
}

pub fn del(config: &Config<'_>, owner: &AttachmentId, args: Args<'_>) -> Result<(), Error> {
    let timeout = config
        .lock_timeout()
        .unwrap_or(Settings::default().lock_timeout);
    ipam::release(
        &config.location,
        config.settings().ok(),
        timeout,
        owner,
        args,
    )?;
    if config.may_have_claims() {
        ipam::end_claims(&config.location, owner);
    }
    Ok(())
}

/// containerd takes a failed DEL for a successful one if its text has one of these phrases.
pub fn without_absolving_phrases(mut error: Error) -> Error {
    for text in [&mut error.msg, &mut error.details] {
        *text = text
            .replace("no such file or directory", "the path is missing")
            .replace("not found", "not-found");
    }
    error
}

pub fn check(config: &Config<'_>, owner: &AttachmentId) -> Result<(), Error> {
    // A running pod must not fail its check because the node is waiting for a new podCIDR.
    let pool = config.pool().or_else(|_| config.written_pool())?;
    let mut previous = config.previous_addresses()?;
    if let Some((previous, keys)) = previous.as_mut().zip(config.cluster_wide()?) {
        previous.retain(|&address| {
            keys.fixed
                .iter()
                .all(|fixed| fixed.address.addr() != address)
        });
    }
    ipam::check(
        &config.location,
        config.settings()?,
        &pool,
        owner,
        previous.as_ref(),
    )
    // Like host-local, blame a config that could never have given the address.
    .or_else(|error| {
        if error.code == Code::CheckFailed && config.pod_cidr_files()?.is_empty() {
            config::require_ranges(&pool)?;
        }
        Err(error)
    })
}

pub fn gc(config: &Config<'_>) -> Result<(), Error> {
    let valid = config.valid_attachments()?;
    ipam::collect_garbage(&config.location, config.settings()?, valid)
}
