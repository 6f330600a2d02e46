//! Whether the agent has been given the node's runtime, directories and claims. Its pod is not Ready
//! before, which stops a rollout with wrong values at the first nodes.

use crate::look::WrongDirectory;

#[derive(Debug, thiserror::Error)]
pub enum Unready {
    #[error("no look has been made")]
    NoLook,
    #[error("the claims and the Nodes have not been listed")]
    NoClaims,
    #[error("the node's claims have not been listed; the agent's log says why")]
    NoOwnClaims,
    /// With the reason.
    #[error("the runtime has not listed the agent's pod: {0}")]
    NoList(String),
    #[error("the runtime has not said which directories it uses")]
    NoDirectories,
    #[error(transparent)]
    WrongDirectory(WrongDirectory),
}

#[derive(Default)]
pub struct Setup {
    /// A restart of the runtime does not make the values wrong.
    has_been_listed: bool,
    /// Nor does an outage of the API server.
    has_listed_claims: bool,
}

impl Setup {
    pub fn fault_of_claims(&mut self, are_watched: bool) -> Option<Unready> {
        self.has_listed_claims |= are_watched;
        (!self.has_listed_claims).then_some(Unready::NoOwnClaims)
    }

    /// `list` is why the runtime gave none for this look, if it did not.
    pub fn fault(
        &mut self,
        list: Result<(), &str>,
        has_told_directories: bool,
        wrong_directory: Option<WrongDirectory>,
    ) -> Option<Unready> {
        self.has_been_listed |= list.is_ok();
        match list {
            Err(why) if !self.has_been_listed => Some(Unready::NoList(why.to_owned())),
            _ if !has_told_directories => Some(Unready::NoDirectories),
            _ => wrong_directory.map(Unready::WrongDirectory),
        }
    }
}
