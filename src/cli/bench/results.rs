//! What a benchmark measured, and the forms that it is shown in.

use std::fmt::{Display, Write};
use std::path::Path;

use septum_core::text::TextFile;
use septum_core::{Device, ErrorKind, Options, Result, bail};
use septum_sdk::{Table, Texts};
use septum_workflow::files::{self, Format};
use serde::{Deserialize, Serialize};

use super::matrix::Rank;
use crate::cli::print;

const VERSION: u32 = 1;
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum CellStatus {
    #[default]
    Ok,
    Unavailable,
    Wrong,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Cell {
    case: String,
    label: String,
    settings: Vec<String>,
    pub in_flight: u8,
    status: CellStatus,
    reason: String,
    device: String,
    median_ms: Option<f64>,
    /// The distance between the quartiles, as a share of the median.
    spread: Option<f64>,
    p99_ms: Option<f64>,
    runs_per_s: Option<f64>,
    compile_ms: Option<f64>,
    peak_bytes: Option<usize>,
    /// The baseline's cost over this one's: above 1 is faster.
    speed_up: Option<f64>,
    #[serde(skip)]
    pub config: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Results {
    version: u32,
    septum: String,
    rank: Rank,
    /// By case, and in each from the best on.
    cells: Vec<Cell>,
}

impl Cell {
    pub fn new(
        case: &str,
        (config, settings): (usize, &[String]),
        label: &[String],
        in_flight: u8,
    ) -> Self {
        let words: Vec<String> = label
            .iter()
            .cloned()
            .chain((in_flight > 1).then(|| format!("{in_flight} in flight")))
            .collect();
        let label = if words.is_empty() {
            "as configured".to_owned()
        } else {
            words.join(" ")
        };
        Self {
            case: case.to_owned(),
            label,
            settings: settings.to_vec(),
            in_flight,
            config,
            ..Self::default()
        }
    }

    pub fn mark(&mut self, status: CellStatus, reason: impl Display) {
        (self.status, self.reason) = (status, reason.to_string());
    }

    pub fn note(&mut self, device: &Device, mut times_ms: Vec<f64>, busy_s: f64) -> Result<()> {
        times_ms.sort_by(f64::total_cmp);
        let quantile =
            |share: f64| times_ms[((share * times_ms.len() as f64).ceil() as usize).max(1) - 1];
        (self.median_ms, self.p99_ms) = (Some(quantile(0.5)), Some(quantile(0.99)));
        self.spread = Some((quantile(0.75) - quantile(0.25)) / quantile(0.5));
        self.runs_per_s = Some(times_ms.len() as f64 / busy_s);
        self.compile_ms = Some(device.compile_stats().compile_time.as_secs_f64() * 1e3);
        (self.device, self.peak_bytes) = (
            device.info().name.clone(),
            Some(device.memory_report()?.peak_bytes),
        );
        Ok(())
    }

    /// Less is better. A cell that is not right has none.
    fn cost(&self, rank: Rank) -> Option<f64> {
        let cost = match rank {
            Rank::Median => self.median_ms,
            Rank::P99 => self.p99_ms,
            Rank::Throughput => self.runs_per_s.map(|rate| 1e3 / rate),
        };
        cost.filter(|_| self.status == CellStatus::Ok)
    }

    fn row(&self) -> Vec<String> {
        let shown = |value: Option<f64>, factor: f64, decimals: usize| {
            value
                .map(|value| format!("{:.decimals$}", value * factor))
                .unwrap_or_default()
        };
        let status = match self.status {
            CellStatus::Ok => "ok".to_owned(),
            CellStatus::Unavailable => format!("unavailable: {}", self.reason),
            CellStatus::Wrong => format!("WRONG: {}", self.reason),
        };
        let times = [
            shown(self.median_ms, 1.0, 3),
            shown(self.spread, 100.0, 1),
            shown(self.p99_ms, 1.0, 3),
            shown(self.runs_per_s, 1.0, 1),
        ];
        let rest = [
            shown(self.compile_ms, 1.0, 0),
            shown(self.peak_bytes.map(|bytes| bytes as f64), 1e-6, 1),
            shown(self.speed_up, 1.0, 2),
            status,
        ];
        [self.case.clone(), self.label.clone()]
            .into_iter()
            .chain(times)
            .chain(rest)
            .collect()
    }
}

impl Results {
    pub fn new(rank: Rank) -> Self {
        Self {
            version: VERSION,
            septum: env!("CARGO_PKG_VERSION").to_owned(),
            rank,
            cells: Vec::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file = TextFile::read(path)?;
        let results: Self = serde_json::from_str(file.text()).map_err(|fault| {
            file.error(
                ErrorKind::InvalidInput,
                None,
                format!("these are no results of `septum bench`: {fault}"),
            )
        })?;
        if results.version != VERSION {
            bail!(
                Unsupported,
                "{}: this septum reads results of version {VERSION}, not {}",
                file.name(),
                results.version
            );
        }
        Ok(results)
    }

    /// Adds one case's cells.
    pub fn add(&mut self, mut cells: Vec<Cell>, baseline: Option<&Self>) {
        for cell in &mut cells {
            let is_same = |other: &&Cell| {
                (&other.case, &other.settings, other.in_flight)
                    == (&cell.case, &cell.settings, cell.in_flight)
            };
            let before =
                baseline.and_then(|baseline| baseline.cells.iter().find(is_same)?.cost(self.rank));
            cell.speed_up = before
                .zip(cell.cost(self.rank))
                .map(|(before, now)| before / now);
        }
        cells.sort_by(|one, other| {
            one.cost(self.rank)
                .unwrap_or(f64::MAX)
                .total_cmp(&other.cost(self.rank).unwrap_or(f64::MAX))
        });
        self.cells.extend(cells);
    }

    /// Whether something ran, and nothing was wrong.
    pub fn is_right(&self) -> bool {
        self.cells.iter().any(|cell| cell.status == CellStatus::Ok)
            && self
                .cells
                .iter()
                .all(|cell| cell.status != CellStatus::Wrong)
    }

    /// The configuration with the least geometric mean of its costs, among those that are right in every case.
    pub fn best(&self) -> Option<usize> {
        let total = |first: &Cell| {
            let same = self
                .cells
                .iter()
                .filter(|cell| (cell.config, cell.in_flight) == (first.config, first.in_flight));
            Some((
                same.map(|cell| cell.cost(self.rank).map(f64::ln))
                    .sum::<Option<f64>>()?,
                first.config,
            ))
        };
        let firsts = self
            .cells
            .iter()
            .take_while(|cell| cell.case == self.cells[0].case);
        firsts
            .filter_map(total)
            .min_by(|one, other| one.0.total_cmp(&other.0))
            .map(|(_, config)| config)
    }

    pub fn table(&self) -> String {
        print::table(&HEADER, self.cells.iter().map(Cell::row))
    }

    pub fn check_name(path: &Path) -> Result<()> {
        if !path.extension().is_some_and(|own| {
            ["json", "csv", "md", "svg"]
                .iter()
                .any(|known| own == *known)
        }) {
            bail!(
                InvalidArgument,
                "`{}` must end in `.json`, `.csv`, `.md` or `.svg`",
                path.display()
            );
        }
        Ok(())
    }

    pub fn render(&self, path: &Path) -> Result<Vec<u8>> {
        Ok(
            match path.extension().and_then(|extension| extension.to_str()) {
                Some("csv") => self.csv()?,
                Some("md") => self.markdown().into(),
                Some("svg") => self.chart().into(),
                _ => print::to_json(self)?.into(),
            },
        )
    }

    fn csv(&self) -> Result<Vec<u8>> {
        let mut columns = HEADER.map(|_| Texts::default());
        self.cells.iter().for_each(|cell| {
            columns
                .iter_mut()
                .zip(cell.row())
                .for_each(|(column, text)| column.push(&text))
        });
        let (table, mut text) = (
            HEADER
                .iter()
                .zip(columns)
                .try_fold(Table::new(), |table, (name, column)| {
                    table.with(name, column)
                })?,
            Vec::new(),
        );
        files::write(
            &table,
            Format::Csv.into(),
            &mut text,
            &Device::open(&Options::default())?,
        )
        .map(|()| text)
    }

    fn markdown(&self) -> String {
        let line = |cells: Vec<String>| {
            format!(
                "| {} |\n",
                cells
                    .iter()
                    .map(|text| as_text(text))
                    .collect::<Vec<_>>()
                    .join(" | ")
            )
        };
        let rows: String = self.cells.iter().map(|cell| line(cell.row())).collect();
        format!(
            "{}{}|\n{rows}",
            line(HEADER.map(String::from).to_vec()),
            "|---".repeat(HEADER.len())
        )
    }

    /// A bar for each cell, on a scale of its case's own.
    fn chart(&self) -> String {
        let (mut body, mut y) = (String::new(), 10);
        let unit = ["ms", "ms at the 99th percentile", "ms for each run"][self.rank as usize];
        for cells in self.cells.chunk_by(|one, other| one.case == other.case) {
            y += 30;
            let _ = writeln!(
                body,
                r#"<text x="10" y="{y}" font-weight="bold">{} ({unit})</text>"#,
                as_text(&cells[0].case)
            );
            let most = cells
                .iter()
                .filter_map(|cell| cell.cost(self.rank))
                .fold(f64::MIN_POSITIVE, f64::max);
            for cell in cells {
                y += 22;
                let (cost, label) = (cell.cost(self.rank), as_text(&cell.label));
                let (width, value) = (
                    cost.unwrap_or(0.0) / most * 400.0,
                    cost.map_or_else(
                        || format!("{:?}", cell.status).to_lowercase(),
                        |cost| format!("{cost:.3}"),
                    ),
                );
                let _ = writeln!(
                    body,
                    r#"<text x="400" y="{y}" text-anchor="end">{label}</text><text x="{:.1}" y="{y}">{value}</text>"#,
                    width + 416.0
                );
                let _ = writeln!(
                    body,
                    r##"<rect x="410" y="{}" width="{width:.1}" height="16" fill="#4477aa"/>"##,
                    y - 13
                );
            }
        }
        let head = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="920" height="{}" font-family="sans-serif" font-size="14">"#,
            y + 20
        );
        format!("{head}\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n")
    }
}

/// Markdown and SVG both read a numbered character as plain text.
fn as_text(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_control() => " ".to_owned(),
        '<' | '>' | '&' | '"' | '|' | '`' | '*' | '[' | ']' | '\\' => {
            format!("&#{};", u32::from(c))
        }
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
