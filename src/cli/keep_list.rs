//! The sandboxes that `gc --keep` spares. Whatever is not listed is freed, so input that is not
//! plainly a list of ids is refused.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::report::id::{bare, is_hex, is_tiny, is_unmistakable};
use crate::{cni, text};

const MAX_LIST: usize = 16 << 20;

pub struct KeepList {
    ids: BTreeSet<String>,
    /// Those of `ids` that are known not to be shortened.
    whole: BTreeSet<String>,
}

impl KeepList {
    /// `-` is standard input. The path may name a pipe, as `<(crictl pods -q)` does.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, text) = if path == Path::new("-") {
            let text = text::read(io::stdin().lock(), MAX_LIST);
            ("standard input".to_owned(), text)
        } else {
            let text = File::open(path).and_then(|file| text::read(file, MAX_LIST));
            (path.display().to_string(), text)
        };
        let list = text.map_err(anyhow::Error::from);
        list.and_then(|text| Self::parse(&text))
            .with_context(|| format!("cannot read {name}"))
    }

    fn parse(text: &str) -> Result<Self> {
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
        Ok(Self {
            ids,
            whole: BTreeSet::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// A word that names one of `containers` in full stands for no other: `c1` does not keep `c10`.
    /// A longer one still may, since a runtime's short form of one id can be all of another.
    pub fn mark_whole_ids<'a>(&mut self, containers: impl Iterator<Item = &'a str>) {
        let words = containers.filter(|id| is_tiny(id));
        let words = words.map(str::to_ascii_lowercase);
        self.whole = words.filter(|id| self.ids.contains(id)).collect();
    }

    pub fn keeps(&self, container: &str) -> bool {
        let id = container.to_ascii_lowercase();
        let mut starts = (1..id.len()).filter_map(|length| id.get(..length));
        self.ids.contains(&id)
            || starts.any(|start| self.ids.contains(start) && !self.whole.contains(start))
    }

    /// Whether it lists words, such as pod names, where `containers` are all a runtime's hex ids.
    pub fn is_of_another_kind<'a>(&self, mut containers: impl Iterator<Item = &'a str>) -> bool {
        !self.ids.iter().any(|id| is_hex(id))
            && containers.next().is_some_and(is_unmistakable)
            && containers.all(is_unmistakable)
    }
}
