//! The plugin directories that CRI-O's settings name. It tells none through the CRI.

use std::path::{Path, PathBuf};

use super::plugin_dirs::views;
use crate::config::listing;
use crate::text;

const SETTINGS: &str = "/etc/crio";

/// Those of every file, though a later file overrides an earlier one. One too many does no harm.
pub fn plugin_dirs() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for dir in views(Path::new(SETTINGS)) {
        files.push(dir.join("crio.conf"));
        files.extend(listing::entries(&dir.join("crio.conf.d")).unwrap_or_default());
    }
    files.retain(|file| file.is_file());
    let texts = (files.iter()).flat_map(|file| text::read_file(file, text::MAX_NAMED_FILE));
    texts.flat_map(|text| named_in(&text)).collect()
}

/// The strings in the TOML array `plugin_dirs`.
pub(crate) fn named_in(settings: &str) -> Vec<PathBuf> {
    let lines = settings.lines().filter_map(|line| line.split('#').next());
    let text = Vec::from_iter(lines).join("\n");
    let arrays = text.split("plugin_dirs").skip(1);
    let arrays = arrays.filter_map(|rest| rest.trim_start().strip_prefix('=')?.split(']').next());
    let strings = arrays.flat_map(|array| array.split(['"', '\'']));
    let paths = strings.filter(|string| string.starts_with('/'));
    paths.map(PathBuf::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_other_keys_name_no_directory() {
        let settings = r#"
            [crio.network]
            # plugin_dirs = ["/commented"]
            plugin_dirs = [
                "/var/lib/cni/bin", # ours [sic]
                '/srv/cni',
            ]
            network_dir = "/etc/cni/net.d/""#;
        let expected = ["/var/lib/cni/bin", "/srv/cni"].map(PathBuf::from);
        assert_eq!(named_in(settings), expected);
    }
}
