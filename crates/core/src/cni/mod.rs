//! The CNI protocol: what a call carries, and what it answers.

mod args;
mod attachment;
mod error;
mod result;
mod version;

pub use args::{Args, Pod, Starter};
pub use attachment::{AttachmentId, is_valid_name};
pub use error::{Code, Error, os_reason};
pub use result::{AddResult, Assignment, Dns, Route};
pub use version::Version;
