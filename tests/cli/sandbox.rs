//! A folder of its own to run the command in.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const SEPTUM: &str = env!("CARGO_BIN_EXE_septum");
pub const POINTS: &str = "x,y,weight\n0.5,0.25,2\n1.5,0.25,1.5\n-20.125,7,1\n9,9,3.5\n9.5,9,1\n";
pub const CLUSTERS: &str = "cluster_id,is_seed\n0,1\n0,0\n-1,0\n1,1\n1,0\n";
pub const CLUE: &str = "run clue -p dc=1 -p rhoc=2";

pub struct Sandbox(tempfile::TempDir);

/// How a shell line ended, with its standard output and standard error.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// A successful run of the plugin `p`.
#[derive(Debug)]
pub struct PluginRun {
    /// How many units were compiled.
    pub compiled: u64,
    /// Its standard error.
    pub err: String,
}

pub fn example(path: &str) -> String {
    format!("{}/examples/{path}", env!("CARGO_MANIFEST_DIR"))
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return vec![path.to_owned()];
    };
    entries
        .flat_map(|entry| files_below(&entry.unwrap().path()))
        .collect()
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

    /// Runs that plugin, after `before` on the shell line, and checks its output.
    #[track_caller]
    pub fn run_plugin(&self, before: &str, flags: &str) -> PluginRun {
        let line = format!("{before} {SEPTUM} run p p/sample.csv --report r.json {flags}");
        let ran = self.sh(&line);
        assert_eq!(ran.out, self.read("p/expected.csv"));
        PluginRun {
            compiled: self.json("r.json")["rtc"]["compiled"].as_u64().unwrap(),
            err: ran.err,
        }
    }

    /// Writes an executable shell script.
    pub fn script(&self, name: &str, body: &str) {
        // The shell makes the copy, so that no other test's child holds the file open for writing
        // when it is run.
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
        let root = self.path(folder);
        let mut paths = files_below(&root);
        paths.sort();

        let mut files = Vec::new();
        for path in paths {
            // A running command may have removed the file since it was listed.
            if let Ok(bytes) = std::fs::read(&path) {
                let name = path.strip_prefix(&root).unwrap().display().to_string();
                files.push((name, bytes));
            }
        }
        files
    }

    /// A line for `sh`, in which `septum` is the command under test.
    pub fn command(&self, line: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(SEPTUM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("/bin/sh");
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"SEPTUM_") {
                command.env_remove(name);
            }
        }
        command
            .args(["-c", line])
            .current_dir(self.0.path())
            .env("PATH", path)
            .env("SEPTUM_RTC__CACHE__DIR", self.path(".cache"));
        command
    }

    /// Runs a shell line, which may fail.
    pub fn shell(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    /// Runs a shell line, which must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> Ran {
        let ran = self.shell(line);
        assert_eq!(ran.code, Some(0), "{line}\n{}{}", ran.out, ran.err);
        ran
    }

    /// Runs `septum` with `arguments`. It must succeed.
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
        let before = users_files();
        let ran = self.shell(&format!("septum {arguments}"));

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
