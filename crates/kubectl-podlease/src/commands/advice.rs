//! Turns the commands in a node's advice into those that work from the operator's machine.

/// Those that take the same arguments here.
const COMMANDS: [&str; 6] = ["doctor", "gc", "history", "list", "release", "status"];
const ONLY_ON_A_NODE: [&str; 4] = ["--bin-dir", "--conf-dir", "--data-dir", "--keep"];

/// A pipe from `crictl` stays as it is: run here, it would list another machine's sandboxes.
pub fn for_node(advice: &str, node: &str) -> String {
    let translate = |(index, piece): (usize, &str)| {
        let is_quoted = index % 2 == 1;
        let mut words = piece.splitn(3, ' ');
        match (words.next(), words.next(), words.next().unwrap_or_default()) {
            (Some("podlease"), Some(command), rest)
                if is_quoted
                    && COMMANDS.contains(&command)
                    && !ONLY_ON_A_NODE.iter().any(|flag| rest.contains(flag)) =>
            {
                let whole = format!("kubectl podlease {command} --node {node} {rest}");
                whole.trim_end().to_owned()
            }
            _ => piece.to_owned(),
        }
    };
    Vec::from_iter(advice.split('`').enumerate().map(translate)).join("`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_gets_its_node() {
        assert_eq!(
            for_node(
                "`podlease gc --dry-run` shows it, as `podlease list` does",
                "n1"
            ),
            "`kubectl podlease gc --node n1 --dry-run` shows it, as `kubectl podlease list --node n1` does"
        );
    }

    #[test]
    fn what_must_run_on_the_node_is_left_alone() {
        for advice in [
            "`crictl pods -q | podlease gc --keep -` frees them",
            "`podlease install --as-host-local`",
            "`podlease list --data-dir /run/x`",
            "podlease list shows it, with a stray `",
        ] {
            assert_eq!(for_node(advice, "n1"), advice);
        }
    }
}
