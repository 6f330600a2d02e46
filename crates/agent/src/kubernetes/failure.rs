//! Why a call failed, in words that give the cure.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use anyhow::anyhow;
use http::{Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use kube::core::Status;

/// The most that is read of a rejection's body.
const MAX_STATUS: usize = 64 << 10;

/// An answer other than success. kube's own error lacks `Retry-After`, and kube takes a failed
/// watch with an empty body for one that has ended well.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Rejection {
    code: StatusCode,
    /// The pause that the server asked for, with status 429 or a `Retry-After` header.
    retry_after: Option<Duration>,
    /// Empty when the answer came from something other than the API.
    status: Status,
    /// What the request needs permission for.
    permission: &'static str,
}

/// Takes the cause out of kube's errors around it, which only repeat each other.
pub(super) fn explain<E: Error + Send + Sync + 'static>(
    permission: &'static str,
) -> impl Fn(E) -> anyhow::Error {
    move |error| {
        let error = anyhow::Error::new(error);
        let cause = error.root_cause();
        match cause.downcast_ref::<Rejection>().cloned() {
            Some(rejection) => anyhow!(Rejection {
                permission,
                ..rejection
            }),
            None if cause.is::<serde_json::Error>() => {
                anyhow!("the answer is not what Kubernetes sends: {cause}")
            }
            None => anyhow!("{cause}"),
        }
    }
}

impl Rejection {
    pub(super) async fn read(response: Response<Body>) -> Self {
        let code = response.status();
        let header = response.headers().get(header::RETRY_AFTER);
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        let seconds = seconds.or((code == StatusCode::TOO_MANY_REQUESTS).then_some(1));
        let body = Limited::new(response.into_body(), MAX_STATUS).collect();
        let body = body.await.unwrap_or_default().to_bytes();
        Self {
            code,
            retry_after: seconds.map(Duration::from_secs),
            status: serde_json::from_slice(&body).unwrap_or_default(),
            permission: "",
        }
    }

    /// The status with which the server answered, if `error` is that.
    pub fn code_of(error: &anyhow::Error) -> Option<StatusCode> {
        Some(error.downcast_ref::<Self>()?.code)
    }

    pub fn pause_asked_by(error: &anyhow::Error) -> Option<Duration> {
        error.downcast_ref::<Self>()?.retry_after
    }

    /// A load balancer's 404 is no Status. The API server's 404 for a path that it does not serve
    /// is one, but its details name nothing.
    pub(super) fn denies_existence_of(error: &anyhow::Error, name: &str) -> bool {
        error
            .downcast_ref()
            .is_some_and(|Self { code, status, .. }| {
                *code == StatusCode::NOT_FOUND
                    && status.code == code.as_u16()
                    && status.reason == "NotFound"
                    && (status.details.as_ref()).is_none_or(|details| details.name == name)
            })
    }
}

impl fmt::Display for Rejection {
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

/// As the body of a rejection, whose first line is also its `Retry-After`.
#[cfg(any(fuzzing, test))]
pub fn fuzz(bytes: &[u8]) {
    use futures_util::FutureExt;
    let mut response = Response::new(Body::from(bytes.to_vec()));
    *response.status_mut() = StatusCode::NOT_FOUND;
    let first_line = bytes
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    if let Ok(value) = header::HeaderValue::from_bytes(first_line) {
        response.headers_mut().insert(header::RETRY_AFTER, value);
    }
    let error = anyhow!(Rejection::read(response).now_or_never().unwrap());
    let _ = (
        Rejection::denies_existence_of(&error, "a"),
        Rejection::pause_asked_by(&error),
    );
    assert!(error.to_string().starts_with("the server answered 404"));
}
