//! Links between pages, and the names of pages in other files.

use std::fs;
use std::path::Path;

use super::page::{Page, files_under};
use crate::support::repo_path;

/// Whether `target`, a path from the repository's root, exists and has the heading that it names.
fn leads_somewhere(target: &str) -> bool {
    let Some((path, anchor)) = target.split_once('#') else {
        return repo_path(target).exists();
    };
    repo_path(path).is_file() && Page::read(path).prose.lines().any(|it| is_at(it, anchor))
}

/// As GitHub makes an anchor of a heading.
fn is_at(line: &str, anchor: &str) -> bool {
    let title = line.trim_start_matches('#').trim().to_lowercase();
    let title = title.replace(' ', "-");
    let is_kept = |it: &char| it.is_alphanumeric() || "-_".contains(*it);
    line.starts_with('#') && title.chars().filter(is_kept).eq(anchor.chars())
}

fn links_of(page: &Page) -> impl Iterator<Item = String> {
    let targets = page.prose.split("](").skip(1);
    let targets = targets.map(|rest| rest.split(')').next().unwrap());
    let relative = targets.filter(|target| !target.starts_with("https://"));
    relative.map(|target| match target.starts_with('#') {
        true => format!("{}{target}", page.path),
        false => Path::new(&page.path)
            .with_file_name(target)
            .display()
            .to_string(),
    })
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    assert!(!leads_somewhere("README.md#no-such-heading"));
    let mut broken = Vec::new();
    for page in Page::all() {
        let targets = links_of(&page).filter(|target| !leads_somewhere(target));
        broken.extend(targets.map(|target| format!("{}: {target}", page.path)));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_each_page() {
    let links = Vec::from_iter(links_of(&Page::read("README.md")));
    for page in Page::all().iter().filter(|it| it.path != "README.md") {
        assert!(links.contains(&page.path), "{}", page.path);
    }
}

#[test]
fn each_page_that_code_or_a_config_names_exists() {
    let dirs = [
        ".ci", ".github", "benches", "conf", "crates", "scripts", "src", "tests",
    ];
    let mut count = 0;
    for file in dirs.into_iter().flat_map(files_under) {
        let text = fs::read(repo_path(&file)).unwrap();
        let text = String::from_utf8_lossy(&text);
        let words = text.split(|it: char| !it.is_alphanumeric() && !"/.-_#".contains(it));
        for word in words.filter(|word| word.starts_with("docs/") && word.contains(".md")) {
            let target = word.trim_end_matches('.');
            assert!(leads_somewhere(target), "{file}: {target}");
            count += 1;
        }
    }
    assert!(count > 0);
}
