//! A plugin's answer.

use std::process::ExitStatus;

use serde::Deserialize;
use serde_json::Value;

use super::Ran;

#[derive(Debug)]
pub struct Reply {
    pub status: ExitStatus,
    /// The object on stdout, or null if nothing was printed.
    pub json: Value,
    pub stderr: String,
}

/// A CNI error object.
#[derive(Debug, Deserialize)]
pub struct Failure {
    pub code: u32,
    pub msg: String,
    #[serde(default)]
    pub details: String,
}

impl Reply {
    /// Checks what holds for every call: no panic, and at most one JSON object on stdout.
    #[track_caller]
    pub(super) fn new(ran: Ran) -> Self {
        assert!(!ran.stderr.contains("panicked at"), "{ran:#?}");
        let mut json = Value::Null;
        if !ran.stdout.is_empty() {
            json = ran.json();
            assert!(json.is_object(), "{ran:#?}");
        }
        Self {
            status: ran.status,
            json,
            stderr: ran.stderr,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.status.success()
    }

    /// Asserts success, and gives what was printed.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(self.succeeded(), "{self:#?}");
        self.json.clone()
    }

    /// Asserts success, and gives the leased addresses without their prefix lengths.
    #[track_caller]
    pub fn addresses(&self) -> Vec<String> {
        let result = self.ok();
        let cidrs: Vec<&Value> = match result["ips"].as_array() {
            Some(ips) => ips.iter().map(|ip| &ip["address"]).collect(),
            None => vec![&result["ip4"]["ip"], &result["ip6"]["ip"]],
        };
        cidrs
            .into_iter()
            .filter_map(|cidr| Some(cidr.as_str()?.split_once('/')?.0.to_owned()))
            .collect()
    }

    /// Asserts that exactly one address was leased, and gives it.
    #[track_caller]
    pub fn address(&self) -> String {
        let mut addresses = self.addresses();
        assert_eq!(addresses.len(), 1, "{self:#?}");
        addresses.remove(0)
    }

    /// Asserts a clean failure: exit status 1 and an error object.
    #[track_caller]
    pub fn failure(&self) -> Failure {
        assert_eq!(self.status.code(), Some(1), "{self:#?}");
        match Failure::deserialize(&self.json) {
            Ok(failure) => failure,
            Err(error) => panic!("not a CNI error ({error}): {self:#?}"),
        }
    }

    /// Asserts a clean failure whose message or details contain `text`.
    #[track_caller]
    pub fn fails_with(&self, text: &str) -> Failure {
        let failure = self.failure();
        assert!(failure.text().contains(text), "no {text:?} in {failure:#?}");
        failure
    }
}

impl Failure {
    /// What a runtime shows.
    pub fn text(&self) -> String {
        format!("{}; {}", self.msg, self.details)
    }
}
