//! The versions of the specification that plugins have named, so that each file is run only once.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::program::{Identity, Program};
use crate::cni::Version;
use crate::kernel;

/// A plugin may have failed only because the node was short of memory or time.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10 * 60);
/// After so long a process asks no more plugins, or several that hang would make a look time out.
const TIME_FOR_ALL: Duration = Duration::from_secs(5);
const MAX_REMEMBERED: usize = 256;

/// Its clones share what they learn.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Answer>", into = "Vec<Answer>")]
pub struct KnownVersions {
    answers: Rc<RefCell<Vec<Answer>>>,
    spent: Rc<Cell<Duration>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Answer {
    /// JSON has no string for a path that is not UTF-8.
    path: OsString,
    is_on_node: bool,
    file: Identity,
    /// The node's uptime.
    asked: Duration,
    /// Those that podlease knows too, oldest first. Empty if the plugin gave no answer.
    versions: Vec<String>,
}

impl KnownVersions {
    /// Oldest first. `None` if it cannot be told.
    pub(super) fn of(&self, program: &Program) -> Option<Vec<String>> {
        let mut answers = self.answers.borrow_mut();
        let (path, is_on_node) = (program.path.as_os_str(), program.is_on_node);
        let is_its = |answer: &Answer| answer.path == path && answer.is_on_node == is_on_node;
        let (file, now) = (program.identity(), kernel::uptime());
        let stands = |answer: &&Answer| {
            let is_recent = now.saturating_sub(answer.asked) < ASK_AGAIN_AFTER;
            is_its(answer) && answer.file == file && (is_recent || !answer.versions.is_empty())
        };
        let versions = match answers.iter().find(stands) {
            Some(answer) => answer.versions.clone(),
            None => {
                let versions = self.ask(program)?;
                answers.retain(|answer| !is_its(answer));
                answers.truncate(MAX_REMEMBERED - 1);
                let answer = Answer {
                    path: path.to_owned(),
                    is_on_node,
                    file,
                    asked: now,
                    versions: versions.clone(),
                };
                answers.insert(0, answer);
                versions
            }
        };
        (!versions.is_empty()).then_some(versions)
    }

    /// `None` if there is no time left to ask.
    fn ask(&self, program: &Program) -> Option<Vec<String>> {
        let began = (self.spent.get() < TIME_FOR_ALL).then(Instant::now)?;
        let named = program.ask_for_versions().unwrap_or_default();
        self.spent.set(self.spent.get() + began.elapsed());
        let known = Version::ALL.iter().map(Version::to_string);
        Some(known.filter(|version| named.contains(version)).collect())
    }
}

impl From<Vec<Answer>> for KnownVersions {
    fn from(answers: Vec<Answer>) -> Self {
        Self {
            answers: Rc::new(answers.into()),
            spent: Rc::default(),
        }
    }
}

impl From<KnownVersions> for Vec<Answer> {
    fn from(known: KnownVersions) -> Self {
        known.answers.borrow().clone()
    }
}
