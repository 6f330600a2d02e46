//! An answer other than success.

use std::fmt;
use std::time::Duration;

use http::{Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use serde::Deserialize;

/// The most that is read of its body.
const MAX_STATUS: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub struct Refusal {
    pub code: StatusCode,
    /// The pause that the server asked for, with status 429 or a `Retry-After` header.
    pub retry_after: Option<Duration>,
    status: Status,
    /// What the request needs permission for.
    permission: &'static str,
}

/// The body of the API's errors. All empty when the answer came from something else.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    reason: String,
    message: String,
    details: Option<StatusDetails>,
}

#[derive(Debug, Deserialize)]
struct StatusDetails {
    name: Option<String>,
}

impl Refusal {
    pub(super) async fn read(response: Response<Body>, permission: &'static str) -> Self {
        let code = response.status();
        let header = response.headers().get(header::RETRY_AFTER);
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        let seconds = seconds.or((code == StatusCode::TOO_MANY_REQUESTS).then_some(1));
        let body = Limited::new(response.into_body(), MAX_STATUS)
            .collect()
            .await;
        let body = body.map(|it| it.to_bytes()).unwrap_or_default();
        Self {
            code,
            retry_after: seconds.map(Duration::from_secs),
            status: serde_json::from_slice(&body).unwrap_or_default(),
            permission,
        }
    }

    /// The status with which the server answered, if `error` is that.
    pub fn code_of(error: &anyhow::Error) -> Option<StatusCode> {
        error.downcast_ref::<Self>().map(|it| it.code)
    }

    pub(super) fn pause_asked_by(error: &anyhow::Error) -> Option<Duration> {
        error.downcast_ref::<Self>()?.retry_after
    }

    /// A load balancer's 404 is no Status. The API server's 404 for a path that it does not serve
    /// is one, but its details name nothing.
    pub(super) fn denies_existence_of(&self, name: &str) -> bool {
        let names_it = |details: &StatusDetails| details.name.as_deref() == Some(name);
        self.code == StatusCode::NOT_FOUND
            && self.status.kind == "Status"
            && self.status.reason == "NotFound"
            && self.status.details.as_ref().is_none_or(names_it)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {}", self.code)?;
        if !self.status.message.is_empty() {
            write!(f, " ({})", self.status.message)?;
        }
        match self.code {
            StatusCode::UNAUTHORIZED => {
                f.write_str("; the token has expired or is not from this cluster")
            }
            StatusCode::FORBIDDEN => {
                write!(
                    f,
                    "; the service account must be allowed to {}",
                    self.permission
                )
            }
            _ => Ok(()),
        }
    }
}
