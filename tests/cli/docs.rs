//! The manual's commands run, its links lead somewhere, and it has every configuration key.

use std::path::{Path, PathBuf};

use crate::sandbox::Sandbox;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    paths
        .filter(|path| path.extension().unwrap() == "md")
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// A block with a title is saved under that name. Each `sh` block is run, unless it starts Cargo.
#[test]
fn the_commands_in_the_manual_run() {
    let mut count = 0;
    for (_, text) in pages() {
        let s = Sandbox::new();
        // Every second piece between the fences is a code block.
        for block in text.split("```").skip(1).step_by(2) {
            let (info, body) = block.split_once('\n').unwrap();
            // rustdoc reads some pages too, and takes no title, so there a comment on the first
            // line names the file.
            let commented = body
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("# "))
                .filter(|_| info == "toml");
            if let Some(name) = info.split('"').nth(1).or(commented) {
                s.write(name, body);
            } else if info == "sh" && !body.starts_with("cargo") {
                s.sh(&format!("set -e\n{body}"));
                count += 1;
            }
        }
    }
    assert!(count > 10);
}

#[test]
fn links_lead_to_files_and_each_key_is_explained() {
    for (path, text) in pages() {
        for rest in text.split("](").skip(1) {
            let target = rest.split([')', '#']).next().unwrap();
            assert!(
                path.with_file_name(target).exists(),
                "{}: {target}",
                path.display()
            );
        }
    }
    let page = include_str!("../../docs/configuration.md");
    for entry in septum::config::Layers::new().build().unwrap().entries() {
        assert!(page.contains(&format!("`{}`", entry.key)), "{}", entry.key);
    }
}
