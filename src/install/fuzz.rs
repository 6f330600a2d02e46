//! The installer's parsers, for the fuzz targets.

use std::path::Path;

use podlease_node::runtime::{complaint_in, versions_in};

use super::plugins::Supported;
use super::{conf, references};
use crate::cni::Version;
use crate::config::file::{Chain, Needs};

/// As a config to install, and as one that a node has or that a runtime has saved.
pub fn config(text: &str) {
    for reference in references::in_text(text) {
        let _ = reference.defeats_host_local();
    }
    for chain in Chain::all_in(text).unwrap_or_default() {
        assert!(
            Needs::all_of(&chain)
                .calls()
                .all(|call| !call.program.is_empty())
        );
    }
    let calls = conf::calls_in(text);
    // A check of the whole config opens the files that it names.
    let lower_case = text.to_lowercase();
    if !["_path", "podcidrf", "\\u"]
        .iter()
        .any(|part| lower_case.contains(part))
    {
        let is_valid = |name| conf::validate(Path::new(name), text).is_ok();
        let valid_names = ["a.conf", "a.conflist"].map(is_valid);
        assert!(valid_names != [true, true] && (calls.is_ok() || valid_names == [false, false]));
    }
}

/// As what a plugin answers to VERSION, and as its error.
pub fn plugins_answer(text: &str) {
    if let Ok(supported) = versions_in(text, "bridge").map(Supported) {
        let _ = (supported.has(Version::NEWEST), supported.in_words());
    }
    assert!(complaint_in(text, text).len() < 1 << 10);
}
