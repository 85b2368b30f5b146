//! Where each file of a run goes. Clashes are found at the start, over all shards.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use septum_core::{Error, Result, bail};
use septum_workflow::files::{FileType, Format};

use super::{Args, Shard};
use crate::cli::job::Job;

const PLACEHOLDERS: [&str; 4] = ["{dir}", "{stem}", "{table}", "{shard}"];
/// Whoever ends `-o` with one of these means a file, and would be surprised by a folder.
const FOREIGN_EXTENSIONS: [&str; 14] = [
    "json", "xlsx", "xls", "ods", "root", "h5", "hdf5", "npz", "zip", "zst", "gz", "bz2", "xz",
    "svg",
];
/// The folder beside the outputs that holds what `--resume` reads.
const STATE_FOLDER: &str = ".septum";

pub(super) struct Names {
    /// With placeholders.
    output: Option<PathBuf>,
    plot: Option<PathBuf>,
    file_type: FileType,
    tables: Vec<String>,
    shard: Shard,
    keeps_state: bool,
}

impl Names {
    pub fn new(args: &Args, job: &Job, shard: Shard) -> Result<Self> {
        for path in [&args.output, &args.report, &args.trace, &args.plot]
            .into_iter()
            .flatten()
        {
            let rest = PLACEHOLDERS
                .iter()
                .fold(path.to_string_lossy().into_owned(), |rest, known| {
                    rest.replace(known, "")
                });
            if let Some((name, _)) = rest
                .split_once('{')
                .and_then(|(_, rest)| rest.split_once('}'))
                && !path
                    .parent()
                    .is_some_and(|folder| folder.is_dir() && folder.to_string_lossy().contains('{'))
            {
                bail!(
                    InvalidArgument,
                    "`{{{name}}}` in `{}` stands for nothing; choose from {}",
                    path.display(),
                    PLACEHOLDERS.join(", ")
                );
            }
        }
        if let Some(plot) = args.plot.as_ref().filter(|plot| {
            !plot
                .extension()
                .is_some_and(|own| own.eq_ignore_ascii_case("svg"))
        }) {
            bail!(
                InvalidArgument,
                "`--plot` writes SVG, so `{}` must end in `.svg`",
                plot.display()
            );
        }
        let tables = job.workflow.output_names(&job.parameters)?;
        let is_single = job.inputs.len() == 1 && tables.len() == 1;
        let mut file_type = args.format.unwrap_or(Format::Csv.into());
        let (output, is_one_file) = match &args.output {
            None => (
                (is_single && !job.is_sample && !std::io::stdout().is_terminal())
                    .then(|| "-".into()),
                true,
            ),
            Some(path) if is_folder(path)? => (
                Some(path.join(format!("{{stem}}.{{table}}.{file_type}"))),
                false,
            ),
            Some(path) => {
                file_type = FileType::of_path(path).unwrap_or(file_type);
                if args.format.is_some_and(|format| format != file_type) {
                    bail!(
                        InvalidArgument,
                        "`--format` and the extension of `{}` disagree",
                        path.display()
                    );
                }
                (Some(path.clone()), is_single)
            }
        };
        let keeps_state = args.resume || !is_one_file;
        let names = Self {
            output,
            plot: args.plot.clone(),
            file_type,
            tables,
            shard,
            keeps_state,
        };
        names.check(args, job).map(|()| names)
    }

    /// Replaces the placeholders in one pass, so that a name which looks like one stays as it is.
    pub fn expand(&self, pattern: &Path, job: &Job, index: usize, table: &str) -> PathBuf {
        let input = &job.inputs[index];
        let dir = input
            .path()
            .and_then(Path::parent)
            .filter(|dir| !dir.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let stem = input.path().map_or_else(
            || input.name().into(),
            |path| FileType::stem(path).to_owned(),
        );
        let shard = self.shard.of(index).to_string();
        let values: [&OsStr; 4] = [dir.as_ref(), &stem, table.as_ref(), shard.as_ref()];
        let (mut rest, mut path) = (pattern.as_os_str().as_bytes(), OsString::new());
        while !rest.is_empty() {
            let found = PLACEHOLDERS
                .iter()
                .zip(values)
                .find(|(known, _)| rest.starts_with(known.as_bytes()));
            let (len, value) = found
                .map_or((1, OsStr::from_bytes(&rest[..1])), |(known, value)| {
                    (known.len(), value)
                });
            path.push(value);
            rest = &rest[len..];
        }
        path.into()
    }

    /// The files that a pattern gives for an input: one, or with `{table}` one for each table.
    pub fn each(&self, pattern: &Path, job: &Job, index: usize) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = self
            .tables
            .iter()
            .map(|table| self.expand(pattern, job, index, table))
            .collect();
        paths.dedup();
        paths
    }

    /// A file for each table, or none if nothing is written.
    pub fn outputs(&self, job: &Job, index: usize) -> Vec<(PathBuf, FileType)> {
        let Some(pattern) = &self.output else {
            return Vec::new();
        };
        self.tables
            .iter()
            .map(|table| (self.expand(pattern, job, index, table), self.file_type))
            .collect()
    }

    pub fn plot(&self, job: &Job, index: usize) -> Option<PathBuf> {
        self.each(self.plot.as_ref()?, job, index)
            .into_iter()
            .next()
    }

    /// It is named after the first output and lies beside it, so any shard finds it.
    pub fn state(&self, job: &Job, index: usize) -> Option<PathBuf> {
        let (first, _) = self
            .outputs(job, index)
            .into_iter()
            .next()
            .filter(|(path, _)| self.keeps_state && !is_stream(path))?;
        Some(
            first
                .with_file_name(STATE_FOLDER)
                .join(OsString::from_iter([first.file_name()?, ".json".as_ref()])),
        )
    }

    fn check(&self, args: &Args, job: &Job) -> Result<()> {
        let side_tables = job.side_tables.iter().map(|(_, path)| path.as_path());
        let read = job
            .inputs
            .iter()
            .filter_map(|input| input.path())
            .chain(side_tables)
            .chain([args.job.workflow.as_path()]);
        let read: HashMap<(u64, u64), &Path> = read
            .filter_map(|path| Some((identity(path)?, path)))
            .collect();
        let mut written: HashMap<PathBuf, String> = HashMap::new();
        let mut claim = |path: PathBuf, owner: String, remedy: &str| {
            if let Some(input) = identity(&path).and_then(|identity| read.get(&identity)) {
                bail!(
                    InvalidArgument,
                    "{owner} would overwrite the input `{}`; choose another name",
                    input.display()
                );
            }
            if path.is_dir() {
                bail!(
                    InvalidArgument,
                    "{owner} cannot be written to `{}`, which is a folder",
                    path.display()
                );
            }
            match written.insert(resolved(&path), owner.clone()) {
                Some(other) if other != owner && path != Path::new("/dev/null") => {
                    bail!(
                        InvalidArgument,
                        "{other} and {owner} would both be written to `{}`; {remedy}",
                        path.display()
                    )
                }
                _ => Ok(()),
            }
        };
        let mut seen = HashMap::new();
        for (index, input) in job.inputs.iter().enumerate() {
            let name = input.name();
            if let Some(path) = input
                .path()
                .filter(|_| !args.keep_going && self.shard.of(index) == self.shard.index)
            {
                path.metadata()
                    .map_err(|cause| Error::io("read", path, cause))?;
            }
            if seen.insert(name.clone(), index).is_some()
                && (self.output.is_some() || input.path().is_none())
            {
                bail!(InvalidArgument, "the input `{name}` is named twice");
            }
            for (table, (path, _)) in self.tables.iter().zip(self.outputs(job, index)) {
                claim(
                    path,
                    format!("table `{table}` of `{name}`"),
                    "give `-o` a folder, or a name with {dir}, {stem} or {table}",
                )?;
            }
            self.plot(job, index).map_or(Ok(()), |path| {
                claim(
                    path,
                    format!("the picture of `{name}`"),
                    "put {stem} in the name",
                )
            })?;
            for (what, pattern) in [("report", &args.report), ("trace", &args.trace)] {
                for path in pattern
                    .iter()
                    .flat_map(|pattern| self.each(pattern, job, index))
                {
                    let shard = if self.shard.count > 1 {
                        format!(" of shard {}", self.shard.of(index))
                    } else {
                        String::new()
                    };
                    claim(
                        path,
                        format!("the {what}{shard}"),
                        "give each its own name, or put {shard} in it",
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// Standard output, a pipe or a device.
fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
        || path
            .metadata()
            .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

fn is_folder(output: &Path) -> Result<bool> {
    if output.is_dir() || output.as_os_str().as_bytes().ends_with(b"/") {
        return Ok(true);
    }
    let is_file = FileType::of_path(output).is_some() || is_stream(output) || output.is_file();
    if !is_file
        && let Some(extension) = output.extension().and_then(OsStr::to_str)
        && FOREIGN_EXTENSIONS.contains(&extension)
    {
        extension.parse::<FileType>()?;
    }
    Ok(!is_file)
}

/// What two names of one regular file have in common.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata()
        .ok()
        .filter(std::fs::Metadata::is_file)
        .map(|metadata| (metadata.dev(), metadata.ino()))
}

/// The path with links and dots followed, though its end may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let existing = path
        .ancestors()
        .find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    let (start, rest) = existing.unwrap_or((PathBuf::new(), &path));
    rest.components().fold(start, |mut all, part| {
        if part == Component::ParentDir {
            _ = all.pop()
        } else {
            all.push(part)
        }
        all
    })
}
