//! Files that a runtime refuses, or never opens.

use std::fs;
use std::io::Read;
use std::path::Path;

use super::File;
use crate::config::file::{self, Misnamed};
use crate::config::listing;
use crate::doctor::report::{Check, Findings, problem_if, quoted_path};
use crate::doctor::runtime::Runtime;
use crate::inventory::Inventory;

pub fn unreadable(inventory: &Inventory, runtime: &Runtime, findings: &mut Findings<'_>) {
    for (path, cause) in &inventory.unreadable {
        findings.add(
            problem_if(!runtime.is_of_no_pod(path)),
            Check::InvalidConfig,
            format!("{}: {cause}", path.display()),
            "correct the file, or move it out of the config directory",
        );
    }
}

/// A list of plugins in a `.conf`, or a lone plugin in a `.conflist`.
pub fn misnamed(file: &File<'_>, findings: &mut Findings<'_>) {
    if let Some(fault) = file::misnamed(file.path, &file.own) {
        let message = file.has(format_args!("runtimes refuse it; {fault}"));
        findings.problem(Check::WrongExtension, message, renaming(file.path, fault));
    }
}

/// The only config there is has a name that runtimes pass over. Beside others it is a backup.
pub fn passed_over(inventory: &Inventory, findings: &mut Findings<'_>) {
    if !inventory.files.is_empty() {
        return;
    }
    let paths =
        (inventory.conf_dirs.iter()).flat_map(|dir| listing::entries(dir).unwrap_or_default());
    for path in paths.filter(|it| it.is_file() && !listing::is_config(it)) {
        let text = file::read_text(&path).unwrap_or_default();
        if let Some(file) = File::parse(&path, &text).filter(|it| it.own.main_type().is_some()) {
            let shape = if file.own.is_list {
                Misnamed::List
            } else {
                Misnamed::Plugin
            };
            findings.problem(
                Check::WrongExtension,
                file.has("runtimes load only files that end in .conflist, .conf or .json, and there is no other config"),
                format!("if it is meant for pods, {}", renaming(&path, shape)),
            );
        }
    }
}

fn renaming(path: &Path, shape: Misnamed) -> String {
    // 10-pods.conflist.txt has an extension too many.
    let bare = path.with_extension("");
    let base = if listing::is_config(&bare) {
        &bare
    } else {
        path
    };
    let renamed = base.with_extension(shape.extension());
    format!(
        "run `mv -n {} {}`",
        quoted_path(path),
        quoted_path(&renamed)
    )
}

/// podlease reads a file however it was saved, but Go's JSON takes no byte-order mark or UTF-16.
pub fn not_plain_utf8(file: &File<'_>, findings: &mut Findings<'_>) {
    let mut start = [0; 2];
    let read = fs::File::open(file.path).and_then(|mut it| it.read_exact(&mut start));
    if read.is_ok() && start.iter().any(|byte| !(1..=0x7f).contains(byte)) {
        findings.problem(
            Check::InvalidConfig,
            file.has("runtimes refuse it, since it is UTF-16 or begins with a byte-order mark"),
            "save it as plain UTF-8",
        );
    }
}
