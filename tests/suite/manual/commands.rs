//! The commands that the pages show.

use std::collections::BTreeMap;
use std::fs;

use super::page::{Block, Page, Runner};
use super::scenes::Scene;
use crate::support::{needs, podlease, repo_path};

const SCENARIO: &str = "scripts/e2e/scenarios/22-manual.sh";

#[test]
fn commands_for_a_node_print_what_the_pages_show() {
    needs!(Node, HostLocal, Peer("bridge"), Peer("macvlan"));
    needs!(Tool("script"), Tool("bash"));
    let (mut faults, mut count) = (Vec::new(), 0);
    for page in Page::all() {
        // A page's blocks in one scene follow on from each other.
        let mut scenes = BTreeMap::new();
        for block in &page.blocks {
            if let Some(Runner::Node(name)) = &block.runner {
                let scene = scenes.entry(name).or_insert_with(|| Scene::set(name));
                faults.extend(faults_of(block, scene));
                count += 1;
            }
        }
    }
    assert!(count > 0);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn faults_of(block: &Block, scene: &Scene) -> Vec<String> {
    let fault = |(command, shown): (&str, Option<&str>)| {
        let (status, printed) = scene.type_in(command);
        let agrees = status == block.status && shown.is_none_or(|it| same_output(it, &printed));
        let place = &block.place;
        (!agrees)
            .then(|| format!("{place}: exits with {status}, and prints\n$ {command}\n{printed}"))
    };
    block.commands().into_iter().filter_map(fault).collect()
}

/// Word for word, but any time of day stands for any other, and so does any age.
fn same_output(shown: &str, printed: &str) -> bool {
    fn steady(word: &str) -> &str {
        let bare = word.trim_end_matches([',', '.', ';']);
        let shape = bare.replace(|it: char| it.is_ascii_digit(), "0");
        match shape.as_str() {
            "00:00:00" => "TIME",
            "0s" | "00s" | "0m" | "00m" | "0h" | "00h" | "0d" | "00d" => "AGE",
            _ => word,
        }
    }
    let [shown, printed] = [shown, printed].map(|text| text.split_whitespace().map(steady));
    shown.eq(printed)
}

#[test]
fn only_times_and_ages_may_differ_from_the_page() {
    let shown = "10.244.1.3  shop/db  09:15:40  3h  live";
    assert!(same_output(shown, "10.244.1.3 shop/db 23:00:01 12s live\n"));
    for other in [
        "10.244.1.4  shop/db  09:15:40  3h  live",
        "10.244.1.3  shop/db  09:15:40  3h  stale",
        "10.244.1.3  shop/db  now  3h  live",
        "10.244.1.3  shop/db  09:15:40  3h  live\nand more",
    ] {
        assert!(!same_output(shown, other), "{other}");
    }
}

#[test]
fn each_command_in_a_guide_is_run_by_some_test() {
    let pages = Page::all();
    let guides = pages.iter().filter(|page| page.is_guide());
    let blocks = Vec::from_iter(guides.flat_map(|page| &page.blocks));
    assert!(!blocks.is_empty());
    for block in blocks {
        let is_data = ["json", "yaml", "text"].contains(&block.language.as_str());
        assert!(is_data || block.runner.is_some(), "{}", block.place);
    }
}

#[test]
fn the_end_to_end_test_runs_each_block_for_a_cluster() {
    let pages = Page::all();
    let mut marked = BTreeMap::new();
    for block in pages.iter().flat_map(|page| &page.blocks) {
        if let Some(Runner::Cluster(name)) = &block.runner {
            // The scenario runs only the first block of a name.
            let first: &Block = marked.entry(name.as_str()).or_insert(block);
            assert_eq!(first.text, block.text, "{}", block.place);
        }
    }
    let scenario = fs::read_to_string(repo_path(SCENARIO)).unwrap();
    let run = scenario.lines().filter_map(|it| it.strip_prefix("shown "));
    let mut run = Vec::from_iter(run);
    run.sort_unstable();
    run.dedup();
    assert_eq!(Vec::from_iter(marked.into_keys()), run);
}

#[test]
fn commands_that_the_prose_names_exist_with_their_flags() {
    let mut helps = BTreeMap::new();
    for page in Page::all() {
        for span in page.prose.split('`').skip(1).step_by(2) {
            let mut words = span.split_whitespace();
            let (Some("podlease"), Some(command)) = (words.next(), words.next()) else {
                continue;
            };
            let help = helps
                .entry(command.to_owned())
                .or_insert_with(|| podlease([command, "--help"]).run().ok().stdout);
            for flag in words.filter(|word| word.starts_with("--")) {
                assert!(help.contains(&format!(" {flag}")), "{}: {span}", page.path);
            }
        }
    }
    assert!(helps.contains_key("doctor"));
}
