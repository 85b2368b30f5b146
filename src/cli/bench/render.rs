//! Formats a benchmark's results for the terminal, and as JSON, CSV, Markdown, SVG or HTML.

use std::path::Path;

use septum_core::{Result, bail};
use septum_formats::{Format, OneThread};
use septum_sdk::{Strings, Table};
use septum_workflow::output::FileKind;

use super::cell::{Cell, CellStatus};
use super::results::Results;
use super::{chart, page};
use crate::cli::print;

pub(super) const HEADER: [&str; 13] = [
    "case",
    "cell",
    "median ms",
    "spread %",
    "p99 ms",
    "runs/s",
    "compile ms",
    "peak MB",
    "vs baseline",
    "status",
    "place",
    "99% interval, ms",
    "rounds",
];
/// The columns as people read them: the place before the figures, and the status, which may be long,
/// last. Files keep the order of [`HEADER`], which grows only at its end.
const READING_ORDER: [usize; HEADER.len()] = [0, 1, 10, 2, 3, 4, 5, 11, 12, 6, 7, 8, 9];
pub(super) const MB_PER_BYTE: f64 = 1e-6;

/// A format that results can be saved in.
#[derive(Clone, Copy)]
pub(super) enum ResultsFormat {
    Json,
    Csv,
    Markdown,
    Svg,
    Html,
}

impl ResultsFormat {
    /// The format that the extension of `path` asks for.
    pub fn of_path(path: &Path) -> Result<Self> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("json") => Ok(Self::Json),
            Some("csv") => Ok(Self::Csv),
            Some("md") => Ok(Self::Markdown),
            Some("svg") => Ok(Self::Svg),
            Some("html") => Ok(Self::Html),
            _ => bail!(
                InvalidArgument,
                "`{}` must end in `.json`, `.csv`, `.md`, `.svg` or `.html`",
                path.display()
            ),
        }
    }

    /// How to recognise an old file of this format, which may be replaced.
    pub fn file_kind(self) -> FileKind {
        let name = "result of `septum bench`";
        match self {
            Self::Json => FileKind::Json {
                name,
                keys: &["version", "cells"],
            },
            Self::Csv => FileKind::Text {
                name,
                mark: "case,cell,median ms",
            },
            Self::Markdown => FileKind::Text {
                name,
                mark: "| case | cell | median ms",
            },
            Self::Svg => FileKind::SVG,
            Self::Html => FileKind::Text {
                name,
                mark: page::TITLE,
            },
        }
    }

    pub fn render(self, results: &Results) -> Result<Vec<u8>> {
        match self {
            Self::Json => Ok(print::to_json(results)?.into_bytes()),
            Self::Csv => csv(results),
            Self::Markdown => Ok(markdown(results).into_bytes()),
            Self::Svg => Ok(chart::of_cases(results.cases(), results.rank).into_bytes()),
            Self::Html => Ok(page::html(results).into_bytes()),
        }
    }
}

/// Aligned columns for the terminal.
pub(super) fn table(results: &Results) -> String {
    let rows = results.cases().flat_map(rows);
    print::table(&for_reading(&HEADER), rows.map(|row| for_reading(&row)))
}

pub(super) fn for_reading<T: Clone>(row: &[T]) -> Vec<T> {
    READING_ORDER.map(|index| row[index].clone()).into()
}

/// What the table comes to, in sentences.
pub(super) fn findings(results: &Results, baseline: Option<&Results>) -> Vec<String> {
    let mut lines = Vec::new();
    for cells in results.cases() {
        lines.extend(outcome(cells).map(|outcome| format!("{}: {outcome}", cells[0].case)));
    }
    let Some(baseline) = baseline else {
        return lines;
    };

    if !results.is_compared() {
        lines.push(
            "the baseline has none of these cells; a case keeps its `name` whatever its paths"
                .to_owned(),
        );
    } else if baseline.cells.iter().all(|cell| cell.interval_ms.is_none()) {
        lines.push(
            "the baseline has no intervals, so no regression can be told from noise".to_owned(),
        );
    } else if baseline.machine.processor != results.machine.processor {
        lines.push(format!(
            "the baseline is from another processor: {}",
            baseline.machine.processor
        ));
    }
    lines
}

/// Who has won a case, if it has several cells that ran.
pub(super) fn outcome(cells: &[Cell]) -> Option<String> {
    let [first, second, ..] = cells else {
        return None;
    };
    second.place?;
    if let Some(ratio) = second.over_best.filter(|_| first.is_winner) {
        let [low, high] = [ratio.low, ratio.high].map(|factor| (factor - 1.0) * 100.0);
        return Some(format!(
            "the winner is `{}`; the next takes {low:.0}% to {high:.0}% longer",
            first.label
        ));
    }
    let count = cells.iter().filter(|cell| cell.place == Some(1)).count();
    Some(format!("the first {count} cells are tied"))
}

/// The values under [`HEADER`] for the cells of one case.
pub(super) fn rows(cells: &[Cell]) -> impl Iterator<Item = Vec<String>> {
    cells.iter().enumerate().map(|(index, cell)| {
        let neighbours = &cells[index.saturating_sub(1)..cells.len().min(index + 2)];
        let is_tied = neighbours
            .iter()
            .filter(|own| own.place == cell.place)
            .count()
            > 1;
        row(cell, is_tied)
    })
}

fn row(cell: &Cell, is_tied: bool) -> Vec<String> {
    let spread_percent = cell.spread.map(|fraction| fraction * 100.0);
    let peak_mb = cell.peak_bytes.map(|bytes| bytes as f64 * MB_PER_BYTE);
    let status = match cell.status {
        CellStatus::Ok if cell.has_regressed => "REGRESSED".to_owned(),
        CellStatus::Ok => "ok".to_owned(),
        CellStatus::Unavailable => format!("unavailable: {}", cell.reason),
        CellStatus::Wrong => format!("WRONG: {}", cell.reason),
    };
    let tie = if is_tied { " (tie)" } else { "" };
    let interval = cell
        .interval_ms
        .map(|own| format!("{:.4} to {:.4}", own.low, own.high));
    vec![
        cell.case.clone(),
        cell.label.clone(),
        with_decimals(cell.median_ms, 3),
        with_decimals(spread_percent, 1),
        with_decimals(cell.p99_ms, 3),
        with_decimals(cell.runs_per_s, 1),
        with_decimals(cell.compile_ms, 0),
        with_decimals(peak_mb, 1),
        with_decimals(cell.speed_up, 2),
        status,
        cell.place
            .map(|place| format!("{place}{tie}"))
            .unwrap_or_default(),
        interval.unwrap_or_default(),
        with_decimals((cell.rounds > 0).then_some(cell.rounds as f64), 0),
    ]
}

pub(super) fn with_decimals(value: Option<f64>, decimals: usize) -> String {
    match value {
        Some(value) => format!("{value:.decimals$}"),
        None => String::new(),
    }
}

fn csv(results: &Results) -> Result<Vec<u8>> {
    let mut columns = HEADER.map(|_| Strings::default());
    for row in results.cases().flat_map(rows) {
        for (column, value) in columns.iter_mut().zip(row) {
            column.push(&value);
        }
    }

    let mut table = Table::new();
    for (name, column) in HEADER.iter().zip(columns) {
        table.push(name, column)?;
    }

    let mut bytes = Vec::new();
    septum_formats::write(&table, Format::CSV.into(), &mut bytes, &OneThread)?;
    Ok(bytes)
}

fn markdown(results: &Results) -> String {
    let mut text = markdown_row(&HEADER);
    text += &"|---".repeat(HEADER.len());
    text += "|\n";
    for row in results.cases().flat_map(rows) {
        text += &markdown_row(&row);
    }
    text
}

fn markdown_row(values: &[impl AsRef<str>]) -> String {
    let escaped: Vec<String> = values.iter().map(|value| escape(value.as_ref())).collect();
    format!("| {} |\n", escaped.join(" | "))
}

/// Writes markup characters as numeric references, which Markdown, SVG and HTML show as plain text.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '<' | '>' | '&' | '"' | '|' | '`' | '*' | '[' | ']' | '\\' => {
                escaped += &format!("&#{};", u32::from(c));
            }
            _ if c.is_control() => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped
}
