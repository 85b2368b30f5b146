//! Draws a run's panels as SVG.
//!
//! `plotters` draws the titles and the axes. The marks are added to its SVG as a few long paths.

mod marks;

use std::io;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::drawing::{DrawingArea, DrawingAreaErrorKind};
use plotters::prelude::{ChartBuilder, IntoDrawingArea, SVGBackend, WHITE};
use septum_core::{ErrorDetail, ErrorKind, Result};
use septum_sdk::{Cell, Column};

use self::marks::{Point, Viewport};
use crate::{Marks, Panel};

/// The width and the height of one chart.
const CHART_PIXELS: u32 = 800;
const MARGIN_PIXELS: u32 = 14;
const X_LABEL_PIXELS: u32 = 46;
const Y_LABEL_PIXELS: u32 = 70;
const TITLE_FONT: (&str, u32) = ("sans-serif", 22);
const LABEL_FONT: (&str, u32) = ("sans-serif", 16);

/// Points beyond this are left out, since the axes need room for a margin on either side.
const MAX_COORDINATE: f64 = 1e300;
/// The margin on either side of an axis, as a share of its values' range.
const AXIS_MARGIN: f64 = 0.03;
/// Values whose range is below either of these count as one value.
const MIN_RELATIVE_RANGE: f64 = 1e-9;
const MIN_RANGE: f64 = 1e-100;

#[derive(Debug, thiserror::Error)]
#[error("cannot draw the picture: {source}")]
struct DrawError {
    #[from]
    source: DrawingAreaErrorKind<io::Error>,
}

impl ErrorDetail for DrawError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Io
    }
}

/// The SVG of `panels`, side by side. One with `over` shares the chart of the panel before.
pub(super) fn draw(panels: &[Panel]) -> Result<String> {
    let charts: Vec<&[Panel]> = panels.chunk_by(|_, next| next.over).collect();
    let mut svg = String::new();
    let mut paths = String::new();
    {
        let size = (CHART_PIXELS * charts.len() as u32, CHART_PIXELS);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE).map_err(DrawError::from)?;
        for (area, chart) in page.split_evenly((1, charts.len())).iter().zip(charts) {
            draw_chart(area, chart, &mut paths)?;
        }
        page.present().map_err(DrawError::from)?;
    }

    let end = svg.rfind("</svg>").unwrap_or(svg.len());
    svg.insert_str(end, &paths);
    Ok(svg)
}

/// Draws the axes that `panels` share, and appends their marks to `paths`.
fn draw_chart(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    panels: &[Panel],
    paths: &mut String,
) -> Result<()> {
    let layers = panels.iter().map(points).collect::<Result<Vec<_>>>()?;
    let viewport = draw_axes(area, &panels[0], &layers)?;

    for (panel, points) in panels.iter().zip(&layers) {
        if panel.marks == Marks::Bars {
            marks::draw_outline(points, &viewport, paths);
        } else if panel.over {
            marks::draw_crosses(points, &viewport, paths);
        } else {
            marks::draw_dots(points, &viewport, paths);
        }
        if panel.marks == Marks::Lines {
            marks::draw_lines(points, &viewport, paths);
        }
    }
    Ok(())
}

/// Draws axes that cover all `layers`, with the title and the labels of the `first` panel.
fn draw_axes(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    first: &Panel,
    layers: &[Vec<Point>],
) -> Result<Viewport, DrawError> {
    let x_values = axis_range(layers.iter().flatten().map(|point| point.x));
    let y_values = axis_range(layers.iter().flatten().map(|point| point.y));

    let printable = |text: &str| text.replace(char::is_control, " ");
    let mut names: Vec<String> = first
        .rows
        .columns()
        .map(|(name, _)| printable(name))
        .collect();
    if first.marks == Marks::Bars {
        // The edges have no name that would say more than the title.
        names = vec![String::new(), names[2].clone()];
    }
    let title = match names.get(2) {
        Some(group) if first.title.is_empty() => format!("{} rows by {group}", layers[0].len()),
        _ => printable(&first.title),
    };

    let mut chart = ChartBuilder::on(area)
        .caption(title, TITLE_FONT)
        .margin(MARGIN_PIXELS)
        .x_label_area_size(X_LABEL_PIXELS)
        .y_label_area_size(Y_LABEL_PIXELS)
        .build_cartesian_2d(x_values.clone(), y_values.clone())?;
    chart
        .configure_mesh()
        .disable_mesh()
        .x_desc(&names[0])
        .y_desc(&names[1])
        .label_style(LABEL_FONT)
        .draw()?;

    let (x_pixels, y_pixels) = chart.plotting_area().get_pixel_range();
    Ok(Viewport {
        x_values,
        y_values,
        x_pixels,
        y_pixels,
    })
}

/// The range of `values`, with a margin. It is never empty.
fn axis_range(values: impl Iterator<Item = f64>) -> Range<f64> {
    let mut low = f64::MAX;
    let mut high = f64::MIN;
    for value in values {
        low = low.min(value);
        high = high.max(value);
    }
    // There are no values.
    if low > high {
        low = 0.0;
        high = 1.0;
    }

    let margin = if high - low > (MIN_RELATIVE_RANGE * high.abs()).max(MIN_RANGE) {
        AXIS_MARGIN * (high - low)
    } else {
        (AXIS_MARGIN * high.abs()).max(1.0)
    };
    low - margin..high + margin
}

/// The rows of a panel that can be drawn.
fn points(panel: &Panel) -> Result<Vec<Point>> {
    let mut columns = Vec::new();
    for (_, column) in panel.rows.columns() {
        columns.push(to_floats(column)?);
    }

    let point = |row| Point {
        x: columns[0][row],
        y: columns[1][row],
        group: columns.get(2).map_or(0, |groups| groups[row] as i64),
    };
    let mut points = match panel.marks {
        Marks::Bars => outline(&columns[0], &columns[1], &columns[2]),
        Marks::Dots | Marks::Lines => (0..panel.rows.rows()).map(point).collect(),
    };
    points.retain(|point| point.x.abs() < MAX_COORDINATE && point.y.abs() < MAX_COORDINATE);
    Ok(points)
}

/// The corners of a histogram's bars, from the axis back to it, without the underflow and overflow.
fn outline(lows: &[f64], highs: &[f64], heights: &[f64]) -> Vec<Point> {
    let corner = |x, y| Point { x, y, group: 0 };
    let mut corners = Vec::new();
    for ((&low, &high), &height) in lows.iter().zip(highs).zip(heights) {
        if low.is_finite() && high.is_finite() {
            corners.extend([corner(low, height), corner(high, height)]);
        }
    }
    if let (Some(first), Some(last)) = (corners.first(), corners.last()) {
        let start = corner(first.x, 0.0);
        let end = corner(last.x, 0.0);
        corners.insert(0, start);
        corners.push(end);
    }
    corners
}

/// A cell that is not a number becomes NaN.
fn to_floats(column: &Column) -> Result<Vec<f64>> {
    let mut values = Vec::with_capacity(column.len());
    column.visit(0..column.len(), |_, cell| {
        values.push(match cell {
            Cell::Integer(value) => value as f64,
            Cell::Single(value) => value.into(),
            Cell::Double(value) => value,
            other => other.to_string().parse().unwrap_or(f64::NAN),
        });
        Ok(())
    })?;
    Ok(values)
}
