//! The manual's examples run, its links lead somewhere, and it has every configuration key.

use std::path::{Path, PathBuf};

use crate::sandbox::Sandbox;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
/// These need more than the command, so the tests of their bindings run them.
const PAGES_OF_BINDINGS: [&str; 2] = ["hosts.md", "python.md"];

struct Page {
    path: PathBuf,
    name: String,
    text: String,
}

fn read_page(path: PathBuf) -> Page {
    Page {
        name: path.file_name().unwrap().display().to_string(),
        text: std::fs::read_to_string(&path).unwrap(),
        path,
    }
}

fn pages() -> Vec<Page> {
    let root = Path::new(CHECKOUT);
    let docs = root.join("docs").read_dir().unwrap();
    docs.map(|entry| entry.unwrap().path())
        .chain([root.join("README.md"), root.join("CHANGELOG.md")])
        .filter(|path| path.extension().unwrap() == "md")
        .map(read_page)
        .collect()
}

/// The page without its code blocks.
fn prose(page: &Page) -> String {
    page.text.split("```").step_by(2).collect()
}

/// What a link to each of the page's headings has after its `#`.
fn anchors(page: &Page) -> Vec<String> {
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
        words.replace(is_dropped, "").replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn the_examples_in_the_manual_run() {
    let mut pages = pages();
    pages.retain(|page| !PAGES_OF_BINDINGS.contains(&page.name.as_str()));
    assert!(pages.len() > 20);
    let count_commands = |page: &Page| page.text.matches("```sh\n").count();
    assert!(pages.iter().map(count_commands).sum::<usize>() > 10);
    for page in pages {
        let path = page.path.display();
        Sandbox::new().sh(&format!(
            "mkdir empty && cd empty && '{CHECKOUT}/scripts/run-page' '{path}'"
        ));
    }
}

#[test]
fn each_program_in_rust_or_python_is_on_a_page_that_is_run_for_it() {
    let doctests = include_str!("../../src/lib.rs");
    for Page { name, text, .. } in pages() {
        if text.contains("```rust\n") {
            assert!(doctests.contains(&format!("docs/{name}")), "{name}");
        }
        assert!(name == "python.md" || !text.contains("```python"), "{name}");
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    for page in pages() {
        let prose = prose(&page);
        for rest in prose.split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            assert!(target.exists(), "{}: {link}", page.name);
            if !anchor.is_empty() {
                let has_heading = anchors(&read_page(target)).contains(&anchor.to_owned());
                assert!(has_heading, "{}: {link}", page.name);
            }
        }
    }
}

#[test]
fn each_key_is_explained() {
    let page = include_str!("../../docs/configuration.md");
    for entry in septum::config::Layers::new().build().unwrap().entries() {
        assert!(page.contains(&format!("`{}`", entry.key)), "{}", entry.key);
    }
}
