//! Sandboxes' ids, as people and runtimes write them.

/// The shortest form in which runtimes print an id.
const SHORTEST: usize = 12;

/// In lower case, without the `containerd://` or `cri-o://` that Kubernetes puts before it.
pub fn bare(word: &str) -> String {
    let is_runtime = |name: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        !name.is_empty() && name.chars().all(is_plain)
    };
    let prefixed = word.split_once("://").filter(|(it, _)| is_runtime(it));
    prefixed.map_or(word, |(_, id)| id).to_ascii_lowercase()
}

pub fn is_hex(id: &str) -> bool {
    id.bytes().all(|b| b.is_ascii_hexdigit())
}

/// Whether it is too short to be what a runtime prints for a longer one.
pub fn is_tiny(id: &str) -> bool {
    id.len() < SHORTEST
}

/// Whether it can only be an id, whole or shortened.
pub fn is_unmistakable(id: &str) -> bool {
    !is_tiny(id) && is_hex(id)
}
