//! A folder of its own to run the command in.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const SEPTUM: &str = env!("CARGO_BIN_EXE_septum");
pub const POINTS: &str = "x,y,weight\n0.5,0.25,2\n1.5,0.25,1.5\n-20.125,7,1\n9,9,3.5\n9.5,9,1\n";
pub const CLUSTERS: &str = "cluster_id,is_seed\n0,1\n0,0\n-1,0\n1,1\n1,0\n";
pub const CLUE: &str = "run clue -p dc=1 -p rhoc=2";

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn example(path: &str) -> String {
    format!("{}/examples/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Says that a test cannot run here, which fails it where `what` is required.
pub fn skip(what: &str, why: &str) {
    assert!(!crate::targets::is_required(what), "{why}");
    // Past the harness, which hides what a passing test prints.
    let _ = writeln!(
        std::io::stderr(),
        "skipped {}: {why}",
        std::thread::current().name().unwrap_or("")
    );
}

/// Whether a command succeeds. If not, the test is skipped.
pub fn has(what: &str, command: &str) -> bool {
    let works = Command::new("sh")
        .args(["-c", command])
        .output()
        .is_ok_and(|output| output.status.success());
    if !works {
        skip(what, &format!("`{command}` fails"));
    }
    works
}

impl Sandbox {
    /// It starts with `points.csv`.
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.write("points.csv", POINTS);
        sandbox
    }

    /// It starts with the plugin `p`, from the template.
    pub fn with_plugin() -> Self {
        let sandbox = Self::new();
        sandbox.ok("plugin new p --lang c");
        sandbox
    }

    /// Runs that plugin, after `before` on the line. Gives how many units were compiled, and what was said.
    #[track_caller]
    pub fn compiled(&self, before: &str, flags: &str) -> (u64, String) {
        let ran = self.sh(&format!(
            "{before} {SEPTUM} run p p/sample.csv --report r.json {flags}"
        ));
        assert_eq!(ran.out, self.read("p/expected.csv"));
        (
            self.json("r.json")["rtc"]["compiled"].as_u64().unwrap(),
            ran.err,
        )
    }

    pub fn script(&self, name: &str, body: &str) {
        // By the shell, so that no other test's child holds the file open for writing when it is run.
        self.write("script.txt", format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!("cp script.txt {name} && chmod +x {name}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Every file below a folder, hidden ones too, with its bytes.
    pub fn files(&self, folder: &str) -> Vec<(String, Vec<u8>)> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            path.read_dir().map_or_else(
                |_| vec![path.to_owned()],
                |entries| {
                    entries
                        .flat_map(|entry| walk(&entry.unwrap().path()))
                        .collect()
                },
            )
        }
        let (root, mut paths) = (self.path(folder), walk(&self.path(folder)));
        paths.sort();
        paths
            .iter()
            .filter_map(|path| {
                Some((
                    path.strip_prefix(&root).unwrap().display().to_string(),
                    std::fs::read(path).ok()?,
                ))
            })
            .collect()
    }

    /// A line for `sh`, in which `septum` is the command under test.
    pub fn command(&self, line: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(SEPTUM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("/bin/sh");
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SEPTUM_"))
        {
            command.env_remove(name);
        }
        command
            .args(["-c", line])
            .current_dir(self.0.path())
            .env("PATH", path)
            .env("SEPTUM_RTC__CACHE__DIR", self.path(".cache"));
        command
    }

    pub fn shell(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> Ran {
        let ran = self.shell(line);
        assert_eq!(ran.code, Some(0), "{line}\n{}{}", ran.out, ran.err);
        ran
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Ran {
        self.sh(&format!("septum {arguments}"))
    }

    /// The call must fail with one line that has all `words`, and change no file.
    #[track_caller]
    pub fn refused(&self, arguments: &str, code: i32, words: &[&str]) {
        let users_files = || {
            self.files("")
                .into_iter()
                .filter(|(name, _)| !name.starts_with(".cache"))
                .collect::<Vec<_>>()
        };
        let (before, ran) = (users_files(), self.shell(&format!("septum {arguments}")));
        assert!(
            ran.code == Some(code) && ran.out.is_empty() && ran.err.lines().count() == 1,
            "{arguments}: {ran:?}"
        );
        assert!(
            words.iter().all(|word| ran.err.contains(word)),
            "{arguments}: {} lacks one of {words:?}",
            ran.err
        );
        assert!(users_files() == before, "{arguments} changed a file");
    }
}
