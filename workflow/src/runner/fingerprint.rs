//! A digest of each thing that an input's outputs depend on. A resumed run skips an input only if
//! none has changed.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::thread;

use septum_core::backend::program_path;
use septum_core::{Device, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::job::Runner;
use super::report::FileDigest;
use crate::files::{Decimal, FileType};
use crate::output::{digest, digest_of_file};
use crate::{Keep, Prepared};

// The names of the parts. They are stored in state files, and messages use them.
const WORKFLOW: &str = "workflow";
const PARAMETERS: &str = "parameters";
const KEPT_COLUMNS: &str = "kept columns";
const SIDE_TABLES: &str = "side tables";
const PROGRAM: &str = "program";
const SETTINGS: &str = "settings";
const KERNELS: &str = "kernels";
const INPUT: &str = "input";
const FORMAT: &str = "format";

/// The parts that say what is computed, as opposed to how it is compiled and written.
const COMPUTATION: [&str; 5] = [INPUT, WORKFLOW, PARAMETERS, SIDE_TABLES, KERNELS];

/// The program holds septum itself, and every stage that is linked in.
static PROGRAM_DIGEST: LazyLock<Result<String>> = LazyLock::new(|| {
    let path = program_path();
    digest_of_file(&path).map_err(|cause| Error::io("read", &path, cause))
});

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Fingerprint {
    /// The SHA-256 of each part, by its name.
    digests: BTreeMap<String, String>,
}

impl Fingerprint {
    /// Starts on the program's digest, which takes as long as reading a large input.
    pub fn start_on_program() {
        // If no thread can start, whoever needs the digest makes it.
        let _ = thread::Builder::new().spawn(|| LazyLock::force(&PROGRAM_DIGEST));
    }

    /// The parts that the command line decides.
    pub fn of_job(runner: &Runner, keep: &Keep) -> Result<Self> {
        let parameters: Vec<_> = runner.parameters.iter().collect();
        let kept_columns = match keep {
            Keep::Nothing => Value::Null,
            Keep::All => Value::Bool(true),
            Keep::Columns(names) => json!(names),
        };
        let mut side_tables = Vec::new();
        for table in runner.side_tables()? {
            side_tables.push(json!([table.name, table.source.sha256()]));
        }

        for table in runner
            .side_table_paths
            .iter()
            .filter(|table| !table.path.is_fixed())
        {
            side_tables.push(json!([
                table.name,
                table.path.as_written().to_string_lossy()
            ]));
        }
        let workflows = runner.workflow.with_nested();
        let texts: Vec<&str> = workflows.iter().map(|workflow| workflow.text()).collect();

        let mut fingerprint = Self::default();
        fingerprint.add(WORKFLOW, json!(texts.join("\0")));
        fingerprint.add(PARAMETERS, json!(parameters));
        fingerprint.add(KEPT_COLUMNS, kept_columns);
        fingerprint.add(SIDE_TABLES, json!(side_tables));
        Ok(fingerprint)
    }

    /// Adds the host code that runs, and the way in which kernels are compiled.
    pub fn add_program(&mut self, runner: &Runner, device: &Device) -> Result<()> {
        let mut binaries = vec![PROGRAM_DIGEST.clone()?];
        let plugins = runner.workflow.registry().plugins();
        for library in plugins.filter(|plugin| plugin.is_library()) {
            binaries.extend(library.sha256()?.map(str::to_owned));
        }
        self.add(PROGRAM, json!(binaries));

        // Only fast maths lets the device and the way of compiling change a result.
        let rtc = &device.options().rtc;
        let target = if rtc.fast_math {
            let info = device.info();
            json!([info.backend, info.name, rtc.arch, rtc.mode, rtc.specialize])
        } else {
            Value::Null
        };
        self.add(SETTINGS, json!([rtc.compiler, rtc.flags, target]));
        Ok(())
    }

    /// Adds the sources of the kernels that `prepared` may launch.
    pub fn add_kernels(&mut self, prepared: &Prepared) {
        let mut modules = BTreeMap::new();
        for kernel in prepared.plan().steps.iter().flat_map(|step| &step.kernels) {
            modules.insert(kernel.module.id(), &kernel.module);
        }

        let mut sources: Vec<String> = modules
            .values()
            .map(|module| digest(module.source().text()))
            .collect();
        sources.sort_unstable();
        self.add(KERNELS, json!(sources));
    }

    /// Adds the side tables that are an input's own to those that all share.
    pub fn add_own_tables(&mut self, tables: &BTreeMap<String, FileDigest>) {
        if !tables.is_empty() {
            let digests: Vec<&str> = tables.values().map(|file| file.sha256.as_str()).collect();
            self.add(SIDE_TABLES, json!([self.digests.get(SIDE_TABLES), digests]));
        }
    }

    /// Adds the input, whose digest is `sha256`, with the way that it is read and written.
    pub fn add_input(&mut self, runner: &Runner, sha256: Option<&str>, file_type: FileType) {
        let read = &runner.read_options;
        let is_comma = read.decimal.map(|mark| mark == Decimal::Comma);
        let mut input = vec![
            json!(sha256),
            json!(read.columns),
            json!(is_comma),
            json!(read.skip_lines),
        ];
        input.extend(read.tree.as_ref().map(|tree| json!(tree)));
        self.add(INPUT, json!(input));
        self.add(FORMAT, json!(file_type.name()));
    }

    fn add(&mut self, part: &str, value: Value) {
        self.digests
            .insert(part.to_owned(), digest(value.to_string()));
    }

    /// The name of the first part that `earlier` has otherwise, or not at all.
    pub fn first_change(&self, earlier: &Self) -> Option<&str> {
        let mut parts = self.digests.keys().map(String::as_str);
        parts.find(|part| self.differs_in(part, earlier))
    }

    /// Whether the two are of other data or another job, whatever the program and the format.
    pub fn is_other_computation(&self, other: &Self) -> bool {
        COMPUTATION.iter().any(|part| self.differs_in(part, other))
    }

    fn differs_in(&self, part: &str, other: &Self) -> bool {
        self.digests.get(part) != other.digests.get(part)
    }
}
