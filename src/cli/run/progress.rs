//! What is shown while a run goes on, and the first rows of a result that is not written.

use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use septum_core::Result;
use septum_sdk::Table;
use septum_workflow::Outputs;
use septum_workflow::runner::{InputReport, Observer};

use crate::cli::print;

/// How many rows are shown of a table that is not written.
const PREVIEW_ROWS: usize = 5;
const BAR_TEMPLATE: &str = "{wide_bar} {pos}/{len} inputs, {eta} left";

pub(super) struct Progress {
    /// Whether to draw a bar when there are several inputs.
    pub shows_bar: bool,
    /// Whether to keep the first rows of the result for [`Self::finish`].
    pub previews_rows: bool,
    bar: ProgressBar,
    preview: OnceLock<Result<String>>,
}

impl Progress {
    /// An observer that shows nothing but errors.
    pub fn new() -> Self {
        let bar = ProgressBar::hidden();
        if let Ok(style) = ProgressStyle::with_template(BAR_TEMPLATE) {
            bar.set_style(style);
        }
        Self {
            shows_bar: false,
            previews_rows: false,
            bar,
            preview: OnceLock::new(),
        }
    }

    /// Clears the bar, and returns the preview if there is one.
    pub fn finish(self) -> Result<Option<String>> {
        self.bar.finish_and_clear();
        self.preview.into_inner().transpose()
    }
}

impl Observer for Progress {
    fn started(&self, inputs: usize) {
        if self.shows_bar && inputs > 1 {
            self.bar.set_length(inputs as u64);
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    fn computed(&self, outputs: &Outputs) {
        if self.previews_rows {
            self.preview.get_or_init(|| preview(outputs));
        }
    }

    fn finished(&self, input: &InputReport) {
        if let Err(error) = &input.outcome {
            self.bar.suspend(|| print::error(error));
        }
        self.bar.inc(1);
    }
}

fn preview(outputs: &Outputs) -> Result<String> {
    let mut tables = Vec::new();
    for (name, table) in outputs.tables() {
        tables.push(first_rows(name, table)?);
    }
    Ok(tables.join("\n\n"))
}

fn first_rows(name: &str, table: &Table) -> Result<String> {
    let mut rows = vec![Vec::new(); table.rows().min(PREVIEW_ROWS)];
    for (_, column) in table.columns() {
        column.visit(0..rows.len(), |row, cell| {
            rows[row].push(cell.to_string());
            Ok(())
        })?;
    }

    let header: Vec<&str> = table.columns().map(|(name, _)| name).collect();
    Ok(format!(
        "the first rows of `{name}`:\n{}",
        print::table(&header, rows)
    ))
}
