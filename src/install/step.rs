//! What an installer tells its operator.

use std::path::Path;

/// Hears of each step as it is taken.
pub type Reporter<'a> = &'a mut dyn FnMut(Step);

pub enum Step {
    Changed(String),
    /// Something was left as it is, and the operator should know.
    Remark(String),
}

impl Step {
    pub(super) fn installed(path: &Path) -> Self {
        Self::Changed(format!("installed {}", path.display()))
    }

    pub(super) fn removed(path: &Path) -> Self {
        Self::Changed(format!("removed {}", path.display()))
    }
}
