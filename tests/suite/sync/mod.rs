//! The real `podlease-sync`, as the node `me`, against a stand-in for the API server.

mod conflicts;
mod connection;
mod failures;
mod publishing;
mod watching;

use std::fs;

use crate::api_server::{Cluster, Request};
use crate::support::{Process, Program, Ran, agent_bin};

fn is_own_get(request: &&Request) -> bool {
    request.path() == "/api/v1/nodes/me"
}

impl Cluster {
    /// The content of the podCIDRFile, which is `cidrs`.
    #[track_caller]
    fn file(&self) -> String {
        fs::read_to_string(self.path("cidrs")).unwrap()
    }

    /// Asserts that the podCIDRFile is a single comment, with this in it.
    #[track_caller]
    fn withholds(&self, reason: &str) {
        let file = self.file();
        let only_a_comment = file.starts_with('#') && file.lines().count() == 1;
        assert!(only_a_comment && file.contains(reason), "{file:?}");
    }

    fn program(&self) -> Program {
        self.program_writing("cidrs")
    }

    fn program_writing(&self, output: &str) -> Program {
        let program = self.called_by(Program::new(agent_bin("podlease-sync")));
        program.arg("--output").arg(self.path(output))
    }

    fn once(&self) -> Ran {
        self.program().arg("--once").run()
    }

    /// Starts it at an interval, and waits for its first round to end.
    fn daemon(&self) -> Process {
        let process = self.program().args(["--interval", "10ms"]).spawn();
        self.settle();
        process
    }

    /// Waits until it has dealt with the last change of a Node, which must be one that matters to it.
    #[track_caller]
    fn settle(&self) {
        self.await_state("a round of podlease-sync", |state| {
            state.is_watched_from_now("me")
        });
    }
}
