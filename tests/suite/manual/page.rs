//! A Markdown page, divided into its prose and its fenced blocks.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repo_path;

pub struct Page {
    /// From the repository's root.
    pub path: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// The file and line, for messages.
    pub place: String,
    pub language: String,
    pub runner: Option<Runner>,
    /// The exit status of each of its commands.
    pub status: i32,
    pub text: String,
}

#[derive(PartialEq)]
pub enum Runner {
    /// This suite, in the scene of that name.
    Node(String),
    /// The end-to-end test, which knows the block by that name.
    Cluster(String),
}

impl Page {
    pub fn all() -> Vec<Self> {
        let mut paths = Vec::from(["README.md", "CHANGELOG.md", "SECURITY.md"].map(String::from));
        paths.extend(files_under("docs"));
        paths.retain(|path| path.ends_with(".md"));
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub fn read(path: &str) -> Self {
        let text = fs::read_to_string(repo_path(path)).unwrap();
        let (mut prose, mut blocks, mut previous) = (String::new(), Vec::new(), "");
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            if let Some(language) = line.trim_start().strip_prefix("```") {
                let body = lines.by_ref().map(|(line, _)| line);
                let body = body.take_while(|line| line.trim() != "```");
                let (runner, status) = read_mark(previous).unzip();
                blocks.push(Block {
                    place: format!("{path}:{number}"),
                    language: language.into(),
                    runner,
                    status: status.unwrap_or(0),
                    text: body.flat_map(|line| [line, "\n"]).collect(),
                });
            } else {
                prose.extend([line, "\n"]);
            }
            previous = line;
        }
        let path = path.into();
        Self {
            path,
            prose,
            blocks,
        }
    }

    /// Whether every command on it must be run by some test.
    pub fn is_guide(&self) -> bool {
        !self.path.starts_with("docs/")
            || self.path.starts_with("docs/guides/")
            || self.path == "docs/troubleshooting.md"
    }
}

/// `<!-- node: SCENE -->` or `<!-- cluster: NAME -->`, where `, exit STATUS` may follow the name.
fn read_mark(line: &str) -> Option<(Runner, i32)> {
    let mark = line.strip_prefix("<!-- ")?.strip_suffix(" -->")?;
    let (mark, status) = mark.split_once(", exit ").unwrap_or((mark, "0"));
    let runner = match mark.split_once(": ")? {
        ("node", scene) => Runner::Node(scene.into()),
        ("cluster", name) => Runner::Cluster(name.into()),
        _ => return None,
    };
    Some((runner, status.parse().unwrap()))
}

impl Block {
    /// Each command with the output that is shown for it. An `sh` block is one script, with none.
    pub fn commands(&self) -> Vec<(&str, Option<&str>)> {
        if self.language != "console" {
            return vec![(&self.text, None)];
        }
        let text = self.text.strip_prefix("$ ").expect(&self.place);
        let parts = text.split("\n$ ");
        let parts = parts.map(|part| part.split_once('\n').unwrap_or((part, "")));
        parts.map(|(line, output)| (line, Some(output))).collect()
    }
}

/// Paths from the repository's root, in order, without what a build leaves.
pub fn files_under(dir: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(repo_path(dir)).unwrap() {
        let name = entry.unwrap().file_name();
        let path: PathBuf = Path::new(dir).join(&name);
        let path = path.to_str().unwrap();
        if !repo_path(path).is_dir() {
            found.push(path.to_owned());
        } else if name != "target" {
            found.extend(files_under(path));
        }
    }
    found.sort();
    found
}
