//! What to do about something, with its commands kept apart from its words.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// Its commands can be worded for the node itself, or for the operator's machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice(Vec<AdvicePart>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum AdvicePart {
    Words(String),
    Command { command: String, arguments: String },
}

impl Advice {
    /// A command of podlease's that the kubectl plugin has too. `arguments` are quoted for a shell.
    pub fn command(command: &str, arguments: &str) -> Self {
        Self(vec![AdvicePart::Command {
            command: command.to_owned(),
            arguments: arguments.to_owned(),
        }])
    }

    pub fn has_command(&self) -> bool {
        (self.0.iter()).any(|part| matches!(part, AdvicePart::Command { .. }))
    }

    /// With `node`, the commands reach that node through the kubectl plugin.
    pub fn words(&self, node: Option<&str>) -> String {
        let words = |part: &AdvicePart| match part {
            AdvicePart::Words(words) => words.clone(),
            AdvicePart::Command { command, arguments } => {
                let line = match node {
                    Some(node) => format!("kubectl podlease {command} --node {node} {arguments}"),
                    None => format!("podlease {command} {arguments}"),
                };
                format!("`{}`", line.trim_end())
            }
        };
        self.0.iter().map(words).collect()
    }
}

impl<T: Into<String>> From<T> for Advice {
    fn from(words: T) -> Self {
        Self(vec![AdvicePart::Words(words.into())])
    }
}

impl<T: Into<Self>> Add<T> for Advice {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self.0.extend(more.into().0);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_gets_the_node() {
        let advice = Advice::command("gc", "--dry-run")
            + " or `podlease install` or "
            + Advice::command("list", "");
        assert_eq!(
            advice.words(None),
            "`podlease gc --dry-run` or `podlease install` or `podlease list`"
        );
        assert_eq!(
            advice.words(Some("n1")),
            "`kubectl podlease gc --node n1 --dry-run` or `podlease install` or `kubectl podlease list --node n1`"
        );
    }
}
