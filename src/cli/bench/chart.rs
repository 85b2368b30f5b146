//! Bar charts as SVG: of the cells of cases, and of the steps of one cell.

use std::fmt::Write;

use super::cell::Cell;
use super::render::escape;
use crate::cli::timing::{Interval, Rank};

// The layout, in pixels.
const WIDTH: u32 = 920;
const MARGIN: u32 = 10;
const TITLE_HEIGHT: u32 = 30;
const ROW_HEIGHT: u32 = 22;
const LABEL_END_X: u32 = 400;
const BAR_X: f64 = 410.0;
const MAX_BAR_WIDTH: f64 = 400.0;
const BAR_HEIGHT: u32 = 16;
/// How far a bar's top is above the baseline of its label.
const BAR_ASCENT: u32 = 13;
/// Between the end of a bar and its value.
const VALUE_GAP: f64 = 6.0;
/// A longer label would start left of the picture.
const MAX_LABEL_CHARS: usize = 50;

const STRONG_COLOUR: &str = "#4477aa";
const WEAK_COLOUR: &str = "#b4c7dc";

struct Bar {
    label: String,
    length: f64,
    /// What stands after it.
    value: String,
    interval: Option<Interval>,
    colour: &'static str,
}

/// Groups of bars, one below the other. Each has its own scale.
struct Chart {
    elements: String,
    /// The baseline of the last text.
    y: u32,
}

impl Chart {
    fn new() -> Self {
        Self {
            elements: String::new(),
            y: 0,
        }
    }

    fn add_group(&mut self, title: &str, bars: &[Bar]) {
        self.y += TITLE_HEIGHT;
        let _ = writeln!(
            self.elements,
            r#"<text x="{MARGIN}" y="{}" font-weight="bold">{}</text>"#,
            self.y,
            escape(title)
        );
        let longest = bars.iter().map(Bar::end).fold(f64::MIN_POSITIVE, f64::max);
        for bar in bars {
            self.y += ROW_HEIGHT;
            self.add_bar(bar, |length| BAR_X + length / longest * MAX_BAR_WIDTH);
        }
    }

    fn add_bar(&mut self, bar: &Bar, x_of: impl Fn(f64) -> f64) {
        let y = self.y;
        let top = y - BAR_ASCENT;
        let width = x_of(bar.length) - BAR_X;
        let value_x = x_of(bar.end()) + VALUE_GAP;
        let _ = writeln!(
            self.elements,
            "<text x=\"{LABEL_END_X}\" y=\"{y}\" text-anchor=\"end\">{}</text>\
             <text x=\"{value_x:.1}\" y=\"{y}\">{}</text>\n\
             <rect x=\"{BAR_X}\" y=\"{top}\" width=\"{width:.1}\" height=\"{BAR_HEIGHT}\" fill=\"{}\"/>",
            escape(&shortened(&bar.label)),
            bar.value,
            bar.colour
        );
        if let Some(Interval { low, high, .. }) = bar.interval {
            let [low, high] = [low, high].map(x_of);
            let middle = top + BAR_HEIGHT / 2;
            let _ = writeln!(
                self.elements,
                "<path d=\"M{low:.1} {top}v{BAR_HEIGHT}M{high:.1} {top}v{BAR_HEIGHT}\
                 M{low:.1} {middle}H{high:.1}\" stroke=\"black\"/>"
            );
        }
    }

    fn finish(self) -> String {
        let height = self.y + 2 * MARGIN;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"14\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
            self.elements
        )
    }
}

impl Bar {
    fn end(&self) -> f64 {
        self.interval
            .map_or(self.length, |own| own.high.max(self.length))
    }
}

/// The end of a label is kept, since the last axis changes fastest.
fn shortened(label: &str) -> String {
    match label.chars().count().checked_sub(MAX_LABEL_CHARS) {
        None | Some(0) => label.to_owned(),
        Some(excess) => "…".chars().chain(label.chars().skip(excess + 1)).collect(),
    }
}

/// A bar for each cell, with its interval. Those in the first place are darker.
pub(super) fn of_cases<'a>(cases: impl IntoIterator<Item = &'a [Cell]>, rank: Rank) -> String {
    let unit = match rank {
        Rank::Median => "ms",
        Rank::P99 => "ms at the 99th percentile of a round",
        Rank::Throughput => "ms for each run",
    };
    let bar = |cell: &Cell| {
        let interval = cell.cost(rank).and(cell.interval_ms);
        let cost = interval.map(|own| own.median).or(cell.cost(rank));
        Bar {
            label: cell.label.clone(),
            length: cost.unwrap_or(0.0),
            value: match cost {
                Some(cost) => format!("{cost:.3}"),
                None => format!("{:?}", cell.status).to_lowercase(),
            },
            interval,
            colour: if cell.place == Some(1) {
                STRONG_COLOUR
            } else {
                WEAK_COLOUR
            },
        }
    };

    let mut chart = Chart::new();
    for cells in cases {
        let bars: Vec<Bar> = cells.iter().map(bar).collect();
        chart.add_group(&format!("{} ({unit})", cells[0].case), &bars);
    }
    chart.finish()
}

/// A bar for each step, and a lighter one for each direction of its copies.
pub(super) fn of_steps(cell: &Cell) -> String {
    let bar = |label: String, time_ms: f64, colour| {
        let length = time_ms / cell.inputs as f64;
        Bar {
            label,
            length,
            value: format!("{length:.3}"),
            interval: None,
            colour,
        }
    };
    let mut bars = Vec::new();
    for step in &cell.steps {
        bars.push(bar(step.name.clone(), step.time_ms, STRONG_COLOUR));
        for copies in &step.copies {
            let label = format!("{}: {}", step.name, copies.direction);
            bars.push(bar(label, copies.time_ms, WEAK_COLOUR));
        }
    }

    let mut chart = Chart::new();
    chart.add_group("steps (ms for each input)", &bars);
    chart.finish()
}
