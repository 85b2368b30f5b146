//! One input, from its file to its outputs.

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use septum_core::{Device, Error, Result};
use septum_sdk::Table;
use septum_workflow::files::{self, FileType, WholeFile};
use septum_workflow::{Outputs, Prepared};

use super::resume::State;
use super::{Run, plot, stop};
use crate::cli::job::FileDigest;
use crate::cli::print;

/// How many rows are shown of a table that is not written.
const PREVIEW_ROWS: usize = 5;

/// What became of an input.
#[derive(Default)]
pub(super) struct Done {
    pub sha256: Option<String>,
    pub rows: usize,
    pub was_skipped: bool,
    pub compute_ms: f64,
    pub outputs: Vec<FileDigest>,
    pub counts: Vec<(String, usize)>,
    pub notes: Vec<String>,
    pub preview: Option<String>,
}

impl Run<'_> {
    pub(super) fn one_input(&self, index: usize) -> Result<Done> {
        let (input, device) = (&self.job.inputs[index], self.engine.device());
        let (targets, plot_path) = (
            self.names.outputs(&self.job, index),
            self.names.plot(&self.job, index),
        );
        let state_path = self.names.state(&self.job, index);
        let (opened, sha256) = self
            .job
            .open(input, self.args.report.is_some() || state_path.is_some())?;
        let prepared = self
            .engine
            .prepare(&opened.schema(), &self.job.parameters)
            .map_err(|error| input.blame(error))?;
        let mut done = Done {
            sha256,
            notes: prepared.notes().to_vec(),
            ..Done::default()
        };
        let new_state =
            |path| State::new(self, &prepared, done.sha256.as_deref()).map(|state| (path, state));
        let state = state_path.map(new_state).transpose()?;
        let paths: Vec<&Path> = targets.iter().map(|(path, _)| path.as_path()).collect();
        let finished = state
            .as_ref()
            .filter(|_| self.args.resume && plot_path.as_ref().is_none_or(|path| path.exists()));
        if let Some(earlier) =
            finished.and_then(|(path, state)| state.finished_earlier(path, &paths))
        {
            return Ok(Done {
                rows: earlier.rows,
                outputs: digests(&paths, earlier.outputs),
                counts: earlier.counts,
                was_skipped: true,
                ..done
            });
        }

        let table = opened.read(&prepared, device)?;
        drop(opened);
        let (outputs, compute_ms) = self
            .compute(&prepared, &table)
            .map_err(|error| input.blame(error))?;
        (done.rows, done.compute_ms, done.counts) = (table.rows(), compute_ms, outputs.counts()?);
        drop(table);

        if targets.is_empty() && self.job.inputs.len() == 1 {
            done.preview = Some(
                outputs
                    .tables()
                    .map(preview)
                    .collect::<Result<Vec<_>>>()?
                    .join("\n\n"),
            );
        }
        let picture = plot_path
            .map(|path| plot::draw(outputs.panels()).map(|svg| (path, svg)))
            .transpose()?;
        let tables = outputs
            .tables()
            .zip(&targets)
            .map(|((_, table), (path, file_type))| (table, path.as_path(), *file_type));
        let written = write_tables(&tables.collect::<Vec<_>>(), device, |digests| {
            picture.map_or(Ok(()), |(path, svg)| WholeFile::save(path, svg.as_bytes()))?;
            // The state may come first: it counts only beside outputs that have its digests.
            let Some((path, mut state)) = state else {
                return Ok(());
            };
            (state.outputs, state.rows, state.counts) =
                (digests.to_vec(), done.rows, done.counts.clone());
            state.save(&path)
        })?;
        Ok(Done {
            outputs: digests(&paths, written),
            ..done
        })
    }

    /// The outputs, and the median time to make them. Timers slow a run a little, so only the last repeat has them.
    fn compute(&self, prepared: &Prepared, table: &Table) -> Result<(Outputs, f64)> {
        let mut times = Vec::new();
        loop {
            let is_last = times.len() + 1 == self.args.repeat as usize;
            self.engine.device().set_timers(self.is_timed && is_last)?;
            let start = Instant::now();
            let outputs = prepared.run(table)?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
            if is_last {
                times.sort_by(f64::total_cmp);
                return Ok((
                    outputs,
                    times[times.len() / 2].midpoint(times[(times.len() - 1) / 2]),
                ));
            }
        }
    }
}

fn digests(paths: &[&Path], digests: Vec<String>) -> Vec<FileDigest> {
    paths
        .iter()
        .zip(digests)
        .map(|(path, sha256)| FileDigest {
            path: path.display().to_string(),
            sha256,
        })
        .collect()
}

/// Writes tables so that none appears unless all are whole and `before_publishing` succeeds. Gives the files' digests.
pub(in crate::cli) fn write_tables(
    tables: &[(&Table, &Path, FileType)],
    device: &Device,
    before_publishing: impl FnOnce(&[String]) -> Result<()>,
) -> Result<Vec<String>> {
    if let [(table, path, file_type)] = tables
        && *path == Path::new("-")
    {
        files::write(table, *file_type, &mut print::Stdout, device).map_err(print::stdout_error)?;
        print::Stdout.flush().map_err(print::stdout_error)?;
        return write_tables(&[], device, before_publishing);
    }
    let _held = stop::hold();
    let write = |&(table, path, file_type): &(&Table, &Path, FileType)| {
        let mut file = WholeFile::create(path)?;
        files::write(table, file_type, &mut file, device)
            .map_err(|cause| Error::io("write", path, cause))?;
        file.finish()
    };
    let finished = tables.iter().map(write).collect::<Result<Vec<_>>>()?;
    let digests: Vec<String> = finished.iter().map(files::Finished::digest).collect();
    before_publishing(&digests)?;
    finished
        .into_iter()
        .try_for_each(files::Finished::publish)
        .map(|()| digests)
}

fn preview((name, table): (&str, &Table)) -> Result<String> {
    let mut rows = vec![Vec::new(); table.rows().min(PREVIEW_ROWS)];
    for (_, column) in table.columns() {
        column.visit(0..rows.len(), |row, cell| {
            rows[row].push(cell.to_string());
            Ok(())
        })?;
    }
    let header: Vec<&str> = table.columns().map(|column| column.0).collect();
    Ok(format!(
        "the first rows of `{name}`:\n{}",
        print::table(&header, rows)
    ))
}
