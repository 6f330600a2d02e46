//! Whether some agent is to look after a Node, by the DaemonSets that run the agents.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Result;
use k8s_openapi::api::core::v1::{NodeAffinity, NodeSelectorRequirement, NodeSelectorTerm};
use podlease_audit::node::Node;
use serde::Deserialize;
use serde_json::Value;

use crate::agent::PROGRAM;
use crate::kubernetes::{Api, parse_node_name};

/// What an agent keeps up to date on its Node. Anything more would be left there for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upkeep {
    Nothing,
    Condition,
    ConditionAndTaint,
}

#[derive(Clone)]
pub struct DaemonSetName {
    namespace: String,
    name: String,
}

impl FromStr for DaemonSetName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let form = "must look like kube-system/podlease";
        let (namespace, name) = text.split_once('/').ok_or(form)?;
        Ok(Self {
            namespace: parse_node_name(namespace).or(Err(form))?,
            name: parse_node_name(name).or(Err(form))?,
        })
    }
}

/// The pods of the DaemonSets that exist and are not being deleted.
#[derive(Default)]
pub struct DaemonSets(Vec<PodSpec>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    containers: Vec<Container>,
    node_selector: BTreeMap<String, String>,
    affinity: Affinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    command: Vec<String>,
    args: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

impl DaemonSets {
    pub async fn read(api: &Api, names: &[DaemonSetName]) -> Result<Self> {
        let mut sets = Self::default();
        for DaemonSetName { namespace, name } in names {
            if let Some(set) = api.daemon_set(namespace, name).await? {
                sets.add(&set)?;
            }
        }
        Ok(sets)
    }

    pub fn add(&mut self, set: &Value) -> Result<()> {
        if set["metadata"]["deletionTimestamp"].is_null() {
            let pod = PodSpec::deserialize(&set["spec"]["template"]["spec"])?;
            self.0.push(pod);
        }
        Ok(())
    }

    /// Tolerations are left out. A pod that a taint keeps away comes when that taint goes.
    pub fn upkeep_of(&self, node: &Node) -> Upkeep {
        (self.containers_on(node).map(Container::upkeep).max()).unwrap_or(Upkeep::Nothing)
    }

    pub fn serve_claims_on(&self, node: &Node) -> bool {
        let mut words = self.containers_on(node).flat_map(Container::words);
        words.any(|word| word == "--cluster-pools")
    }

    fn containers_on(&self, node: &Node) -> impl Iterator<Item = &Container> {
        let pods = self.0.iter().filter(|pod| pod.selects(node));
        pods.flat_map(|pod| &pod.containers)
    }
}

impl Container {
    fn words(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(&self.args)
    }

    fn upkeep(&self) -> Upkeep {
        let mut words = self.words();
        if !words
            .next()
            .is_some_and(|program| program.ends_with(PROGRAM))
        {
            Upkeep::Nothing
        } else if words.any(|word| word == "--taint") {
            Upkeep::ConditionAndTaint
        } else {
            Upkeep::Condition
        }
    }
}

impl PodSpec {
    fn selects(&self, node: &Node) -> bool {
        let has_label = |(key, value): (&String, &String)| node.label(key) == Some(value);
        let affinity = &self.affinity.node_affinity;
        let required = affinity
            .required_during_scheduling_ignored_during_execution
            .as_ref();
        let is_met = |term| is_term_met(term, node);
        self.node_selector.iter().all(has_label)
            && required.is_none_or(|selector| selector.node_selector_terms.iter().any(is_met))
    }
}

/// An empty term selects no node. The only field that can be asked for is the name.
fn is_term_met(term: &NodeSelectorTerm, node: &Node) -> bool {
    let labels =
        (term.match_expressions.iter().flatten()).map(|rule| (rule, node.label(&rule.key)));
    let fields = (term.match_fields.iter().flatten()).map(|rule| (rule, Some(node.name())));
    let mut rules = labels.chain(fields).peekable();
    rules.peek().is_some() && rules.all(|(rule, value)| is_rule_met(rule, value))
}

fn is_rule_met(rule: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let is_in = values.iter().any(|listed| Some(listed.as_str()) == value);
    let order = || {
        Some(
            value?
                .parse::<i64>()
                .ok()?
                .cmp(&values.first()?.parse().ok()?),
        )
    };
    match rule.operator.as_str() {
        "In" => is_in,
        "NotIn" => !is_in,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => order().is_some_and(|order| order.is_gt()),
        "Lt" => order().is_some_and(|order| order.is_lt()),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selects(terms: Value) -> bool {
        let required = json!({"nodeSelectorTerms": terms});
        let mut sets = DaemonSets::default();
        let pod = json!({
            "containers": [{"command": ["/podlease-agent"]}],
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
        });
        sets.add(&json!({"spec": {"template": {"spec": pod}}}))
            .unwrap();
        let node = json!({"metadata": {"name": "me", "labels": {"pool": "a", "rack": "7"}}});
        sets.upkeep_of(&Node::deserialize(node).unwrap()) == Upkeep::Condition
    }

    fn rule(words: &str) -> Value {
        let words = Vec::from_iter(words.split(' '));
        json!({"key": words[0], "operator": words[1], "values": words[2..]})
    }

    #[test]
    fn each_operator_of_an_affinity_is_judged_as_the_scheduler_does() {
        for (met, unmet) in [
            ("pool In b a", "pool In b"),
            ("zone NotIn a", "pool NotIn a"),
            ("pool Exists", "zone Exists"),
            ("zone DoesNotExist", "pool DoesNotExist"),
            ("rack Gt 6", "rack Gt 7"),
            ("rack Lt 10", "pool Lt 10"),
        ] {
            let term = |rules: &[&str]| json!({"matchExpressions": Vec::from_iter(rules.iter().copied().map(rule))});
            assert!(selects(json!([term(&[met])])), "{met}");
            assert!(selects(json!([term(&[unmet]), term(&[met])])), "{met}");
            assert!(!selects(json!([term(&[met, unmet]), {}])), "{unmet}");
        }
        for (name, expected) in [("me", true), ("you", false)] {
            let fields = [rule(&format!("metadata.name In {name}"))];
            assert_eq!(selects(json!([{"matchFields": fields}])), expected);
        }
    }
}
