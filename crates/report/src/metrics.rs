//! Metrics, as data and in Prometheus' text format. docs/metrics.md describes each.

use std::collections::BTreeMap;
use std::fmt;

use podlease_text::Printable;
use serde::{Deserialize, Serialize};

/// A metric's name after `podlease_`, and its help text.
pub type Metric = (&'static str, &'static str);

/// The samples of each metric, by its full name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Metrics(BTreeMap<String, Family>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Family {
    help: String,
    is_counter: bool,
    samples: Vec<Sample>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sample {
    labels: Vec<(String, String)>,
    value: u128,
}

impl Metrics {
    pub fn add(&mut self, (name, help): Metric, labels: &[(&str, &str)], value: u128) {
        let family = self.0.entry(format!("podlease_{name}"));
        let family = family.or_insert_with(|| Family {
            help: help.to_owned(),
            is_counter: name.ends_with("_total"),
            samples: Vec::new(),
        });
        let label = |&(name, value): &(&str, &str)| (name.to_owned(), Printable(value).to_string());
        let labels = labels.iter().map(label).collect();
        family.samples.push(Sample { labels, value });
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = |(name, value): &(String, String)| {
            let value = value.replace('\\', r"\\").replace('"', "\\\"");
            format!("{name}=\"{value}\"")
        };
        for (name, family) in &self.0 {
            let kind = if family.is_counter {
                "counter"
            } else {
                "gauge"
            };
            writeln!(f, "# HELP {name} {}\n# TYPE {name} {kind}", family.help)?;
            for Sample { labels, value } in &family.samples {
                match Vec::from_iter(labels.iter().map(label)).join(",") {
                    labels if labels.is_empty() => writeln!(f, "{name} {value}")?,
                    labels => writeln!(f, "{name}{{{labels}}} {value}")?,
                }
            }
        }
        Ok(())
    }
}
