//! Reading the sandboxes that `gc --keep` spares. Whatever is not listed is freed, so input that is not
//! plainly a list of ids is refused.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::report::id::{bare, is_unmistakable};
use crate::rules::ListedIds;
use crate::{cni, text};

const MAX_LIST: usize = 16 << 20;

/// `-` is standard input. The path may name a pipe, as `<(crictl pods -q)` does.
pub fn read(path: &Path) -> Result<ListedIds> {
    let (name, text) = if path == Path::new("-") {
        let text = text::read(io::stdin().lock(), MAX_LIST);
        ("standard input".to_owned(), text)
    } else {
        let text = File::open(path).and_then(|file| text::read(file, MAX_LIST));
        (path.display().to_string(), text)
    };
    let list = text.map_err(anyhow::Error::from);
    list.and_then(|text| parse(&text))
        .with_context(|| format!("cannot read {name}"))
}

pub fn parse(text: &str) -> Result<ListedIds> {
    let mut ids = BTreeSet::new();
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (line, number) in lines.zip(1..) {
        let listed = line.split('#').next().unwrap_or_default();
        // Quotes come from jq, and a mark in the middle from joining two files.
        let separates = |c: char| c.is_whitespace() || ",\"'\u{feff}".contains(c);
        let words = listed.split(separates).filter(|word| !word.is_empty());
        let words: Vec<_> = words.map(bare).collect();
        // Any word could be an id, so only unmistakable ones may share a line.
        let are_ids = match &words[..] {
            [only] => cni::is_valid_name(only),
            several => several.iter().all(|id| is_unmistakable(id)),
        };
        ensure!(
            are_ids,
            "line {number} is not a sandbox's id: {:?}; give one id to a line, as `crictl pods -q` does",
            text::clip(line, 80)
        );
        ids.extend(words);
    }
    Ok(ListedIds(ids))
}
