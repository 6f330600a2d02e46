//! Names of objects, as people type them. A valid one can be taken for no flag and no selector.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::Kubectl;

fn checked(name: &str, what: &str) -> Result<String> {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_inner = |c: char| is_edge(c) || matches!(c, '-' | '.');
    ensure!(
        name.starts_with(is_edge) && name.chars().all(is_inner),
        "{name:?} is not the name of a {what}, which has only lower-case letters, digits, - and ."
    );
    Ok(name.to_owned())
}

pub fn namespace(text: &str) -> Result<String> {
    checked(text, "namespace")
}

/// `NAME`, or `node/NAME` as `kubectl get -o name` prints it.
pub fn node(text: &str) -> Result<String> {
    checked(text.trim().trim_start_matches("node/"), "node")
}

/// Takes `pod/` off a name that `kubectl get -o name` printed.
pub fn without_kind(pod: &str) -> &str {
    match pod.trim().split_once('/') {
        Some(("pod", name)) => name,
        _ => pod.trim(),
    }
}

/// Splits `NAMESPACE/NAME`. A name alone is in the namespace of `-n`, if that was given.
fn split<'a>(pod: &'a str, kubectl: &'a Kubectl) -> Result<(Option<&'a str>, &'a str)> {
    let (flag, pod) = (kubectl.namespace.as_deref(), without_kind(pod));
    let Some((namespace, name)) = pod.split_once('/') else {
        return Ok((flag, pod));
    };
    ensure!(
        flag.is_none_or(|flag| flag == namespace),
        "{pod} is not in the namespace that -n names"
    );
    Ok((Some(namespace), name))
}

#[derive(Clone, Serialize)]
pub struct PodName {
    pub namespace: String,
    pub name: String,
}

impl PodName {
    /// With no namespace from the text or from `-n`, it is the context's, as for kubectl.
    pub fn parse(text: &str, kubectl: &Kubectl) -> Result<Self> {
        let (given, name) = split(text, kubectl)?;
        Ok(Self {
            name: checked(name, "pod")?,
            namespace: given.map_or_else(|| Ok(kubectl.namespace_or_default()), namespace)?,
        })
    }

    pub fn namespace_flag(&self) -> String {
        format!("--namespace={}", self.namespace)
    }
}

impl fmt::Display for PodName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
