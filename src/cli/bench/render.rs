//! Formats a benchmark's results for the terminal, and as JSON, CSV, Markdown or SVG.

use std::path::Path;

use septum_core::{Device, Options, Result, bail};
use septum_sdk::{Strings, Table};
use septum_workflow::files::{self, Format};
use septum_workflow::output::FileKind;

use super::cell::{Cell, CellStatus};
use super::matrix::Rank;
use super::results::Results;
use crate::cli::print;

const HEADER: [&str; 10] = [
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
];
const MB_PER_BYTE: f64 = 1e-6;

// The chart's layout, in pixels.
const CHART_WIDTH: u32 = 920;
const MARGIN: u32 = 10;
const TITLE_HEIGHT: u32 = 30;
const ROW_HEIGHT: u32 = 22;
const LABEL_END_X: u32 = 400;
const BAR_X: f64 = 410.0;
const MAX_BAR_WIDTH: f64 = 400.0;
const BAR_HEIGHT: u32 = 16;
/// How far a bar's top is above the baseline of its label.
const BAR_ASCENT: u32 = 13;
/// Where the value is written beside a bar of no width.
const VALUE_X: f64 = BAR_X + 6.0;

/// A format that results can be saved in.
#[derive(Clone, Copy)]
pub(super) enum ResultsFormat {
    Json,
    Csv,
    Markdown,
    Svg,
}

impl ResultsFormat {
    /// The format that the extension of `path` asks for.
    pub fn of_path(path: &Path) -> Result<Self> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("json") => Ok(Self::Json),
            Some("csv") => Ok(Self::Csv),
            Some("md") => Ok(Self::Markdown),
            Some("svg") => Ok(Self::Svg),
            _ => bail!(
                InvalidArgument,
                "`{}` must end in `.json`, `.csv`, `.md` or `.svg`",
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
        }
    }

    pub fn render(self, results: &Results) -> Result<Vec<u8>> {
        match self {
            Self::Json => Ok(print::to_json(results)?.into_bytes()),
            Self::Csv => csv(results),
            Self::Markdown => Ok(markdown(results).into_bytes()),
            Self::Svg => Ok(chart(results).into_bytes()),
        }
    }
}

/// Aligned columns for the terminal.
pub(super) fn table(results: &Results) -> String {
    print::table(&HEADER, results.cells.iter().map(row))
}

/// A cell's values under [`HEADER`].
fn row(cell: &Cell) -> Vec<String> {
    let spread_percent = cell.spread.map(|fraction| fraction * 100.0);
    let peak_mb = cell.peak_bytes.map(|bytes| bytes as f64 * MB_PER_BYTE);
    let status = match cell.status {
        CellStatus::Ok => "ok".to_owned(),
        CellStatus::Unavailable => format!("unavailable: {}", cell.reason),
        CellStatus::Wrong => format!("WRONG: {}", cell.reason),
    };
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
    ]
}

fn with_decimals(value: Option<f64>, decimals: usize) -> String {
    match value {
        Some(value) => format!("{value:.decimals$}"),
        None => String::new(),
    }
}

fn csv(results: &Results) -> Result<Vec<u8>> {
    let mut columns = HEADER.map(|_| Strings::default());
    for cell in &results.cells {
        for (column, value) in columns.iter_mut().zip(row(cell)) {
            column.push(&value);
        }
    }

    let mut table = Table::new();
    for (name, column) in HEADER.iter().zip(columns) {
        table.push(name, column)?;
    }

    let device = Device::open(&Options::default())?;
    let mut bytes = Vec::new();
    files::write(&table, Format::CSV.into(), &mut bytes, &device)?;
    Ok(bytes)
}

fn markdown(results: &Results) -> String {
    let mut text = markdown_row(&HEADER);
    text += &"|---".repeat(HEADER.len());
    text += "|\n";
    for cell in &results.cells {
        text += &markdown_row(&row(cell));
    }
    text
}

fn markdown_row(values: &[impl AsRef<str>]) -> String {
    let escaped: Vec<String> = values.iter().map(|value| escape(value.as_ref())).collect();
    format!("| {} |\n", escaped.join(" | "))
}

/// An SVG picture with a bar for each cell. Each case has its own scale.
fn chart(results: &Results) -> String {
    let unit = match results.rank {
        Rank::Median => "ms",
        Rank::P99 => "ms at the 99th percentile",
        Rank::Throughput => "ms for each run",
    };

    let mut elements = Vec::new();
    let mut y = MARGIN;
    for cells in results.cases() {
        y += TITLE_HEIGHT;
        let title = escape(&cells[0].case);
        elements.push(format!(
            r#"<text x="{MARGIN}" y="{y}" font-weight="bold">{title} ({unit})</text>"#
        ));

        let max_cost = cells
            .iter()
            .filter_map(|cell| cell.cost(results.rank))
            .fold(f64::MIN_POSITIVE, f64::max);
        for cell in cells {
            y += ROW_HEIGHT;
            elements.push(chart_row(cell, results.rank, max_cost, y));
        }
    }

    let height = y + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{CHART_WIDTH}\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"14\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    for element in elements {
        svg += &element;
        svg += "\n";
    }
    svg + "</svg>\n"
}

/// A cell's label, value and bar, with the text's baseline at `y`.
fn chart_row(cell: &Cell, rank: Rank, max_cost: f64, y: u32) -> String {
    let cost = cell.cost(rank);
    let label = escape(&cell.label);
    let value = match cost {
        Some(cost) => format!("{cost:.3}"),
        None => format!("{:?}", cell.status).to_lowercase(),
    };

    let width = cost.unwrap_or(0.0) / max_cost * MAX_BAR_WIDTH;
    let value_x = VALUE_X + width;
    let top = y - BAR_ASCENT;
    format!(
        "<text x=\"{LABEL_END_X}\" y=\"{y}\" text-anchor=\"end\">{label}</text>\
         <text x=\"{value_x:.1}\" y=\"{y}\">{value}</text>\n\
         <rect x=\"{BAR_X}\" y=\"{top}\" width=\"{width:.1}\" height=\"{BAR_HEIGHT}\" \
         fill=\"#4477aa\"/>"
    )
}

/// Writes markup characters as numeric references, which Markdown and SVG both show as plain text.
fn escape(text: &str) -> String {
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
