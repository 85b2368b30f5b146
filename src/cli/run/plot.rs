//! Draws a run's panels as SVG.
//!
//! Points fall into the cells of a grid, and each cell is drawn once, so a million points make a file of bounded size.
//! A point in a group wins its cell from one in none, which keeps small clusters visible in dense noise.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use plotters::prelude::{ChartBuilder, IntoDrawingArea, SVGBackend, WHITE};
use septum_core::{Error, ErrorKind, Result};
use septum_sdk::{Cell, Column};
use septum_workflow::Panel;

const PANEL_PIXELS: u32 = 800;
/// Told apart also by those who confuse red and green. The last is for rows in no group.
const COLOURS: [&str; 11] = [
    "#4477aa", "#ee6677", "#228833", "#ccaa22", "#33bbee", "#aa3377", "#ee7733", "#009988",
    "#332288", "#884411", "#cfcfcf",
];
const NO_GROUP: usize = COLOURS.len() - 1;
const MAX_LINES: usize = 20_000;

struct Point {
    x: f64,
    y: f64,
    group: i64,
}

fn numbers(column: &Column) -> Result<Vec<f64>> {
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

fn points(panel: &Panel) -> Result<Vec<Point>> {
    let columns = panel
        .rows
        .columns()
        .map(|(_, column)| numbers(column))
        .collect::<Result<Vec<_>>>()?;
    let point = |row| Point {
        x: columns[0][row],
        y: columns[1][row],
        group: columns.get(2).map_or(0, |groups| groups[row] as i64),
    };
    // The axes need room for a margin on either side.
    Ok((0..panel.rows.rows())
        .map(point)
        .filter(|point| point.x.abs() < 1e300 && point.y.abs() < 1e300)
        .collect())
}

fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| {
        (low.min(value), high.max(value))
    });
    let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
    let margin = if high - low > (1e-9 * high.abs()).max(1e-100) {
        0.03 * (high - low)
    } else {
        (0.03 * high.abs()).max(1.0)
    };
    low - margin..high + margin
}

fn colour(group: i64) -> usize {
    if group < 0 {
        NO_GROUP
    } else {
        group as usize % NO_GROUP
    }
}

pub(super) fn draw(panels: &[Panel]) -> Result<String> {
    let failed = |cause| Error::new(ErrorKind::Io, format!("cannot draw the picture: {cause}"));
    let stacks: Vec<&[Panel]> = panels.chunk_by(|_, next| next.over).collect();
    let (mut svg, mut marks) = (String::new(), String::new());
    {
        let page =
            SVGBackend::with_string(&mut svg, (PANEL_PIXELS * stacks.len() as u32, PANEL_PIXELS))
                .into_drawing_area();
        page.fill(&WHITE).map_err(failed)?;
        for (area, stack) in page.split_evenly((1, stacks.len())).iter().zip(stacks) {
            let layers = stack.iter().map(points).collect::<Result<Vec<_>>>()?;
            let (xs, ys) = (
                extent(layers.iter().flatten().map(|point| point.x)),
                extent(layers.iter().flatten().map(|point| point.y)),
            );
            let printable = |text: &str| text.replace(char::is_control, " ");
            let names: Vec<String> = stack[0]
                .rows
                .columns()
                .map(|(name, _)| printable(name))
                .collect();
            let title = match (stack[0].title.as_str(), names.get(2)) {
                ("", Some(group)) => format!("{} rows by {group}", layers[0].len()),
                (title, _) => printable(title),
            };
            let mut builder = ChartBuilder::on(area);
            builder
                .caption(title, ("sans-serif", 22))
                .margin(14)
                .x_label_area_size(46)
                .y_label_area_size(70);
            let mut chart = builder
                .build_cartesian_2d(xs.clone(), ys.clone())
                .map_err(failed)?;
            chart
                .configure_mesh()
                .disable_mesh()
                .x_desc(&names[0])
                .y_desc(&names[1])
                .label_style(("sans-serif", 16))
                .draw()
                .map_err(failed)?;
            let (left, top) = chart.plotting_area().get_pixel_range();
            let along = |pixels: &Range<i32>, share: f64| {
                f64::from(pixels.start) + share * f64::from(pixels.end - 1 - pixels.start)
            };
            let place = |point: &Point| {
                (
                    along(&left, (point.x - xs.start) / (xs.end - xs.start)),
                    along(&top, (ys.end - point.y) / (ys.end - ys.start)),
                )
            };
            for (panel, points) in stack.iter().zip(&layers) {
                if panel.over {
                    crosses(points, &place, &mut marks);
                } else {
                    dots(points, &place, &mut marks);
                }
                if panel.lines {
                    lines(points, &place, &mut marks);
                }
            }
        }
        page.present().map_err(failed)?;
    }
    svg.insert_str(svg.rfind("</svg>").unwrap_or(svg.len()), &marks);
    Ok(svg)
}

type Place<'a> = &'a dyn Fn(&Point) -> (f64, f64);

fn stroke(path: &str, colour: &str, width: f64, out: &mut String) {
    if !path.is_empty() {
        let _ = writeln!(
            out,
            r#"<path fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="round" d="{path}"/>"#
        );
    }
}

fn dots(points: &[Point], place: Place<'_>, out: &mut String) {
    let (cell, width) = match points.len() {
        0..=2_000 => (1.0, 5.0),
        2_001..=50_000 => (1.0, 2.5),
        _ => (2.0, 2.0),
    };
    // For each cell a running vote, which the colour of the majority wins.
    let mut cells: BTreeMap<(i32, i32), (usize, u32)> = BTreeMap::new();
    for point in points {
        let ((x, y), own) = (place(point), colour(point.group));
        let (leader, lead) = cells
            .entry(((y / cell) as i32, (x / cell) as i32))
            .or_insert((own, 0));
        match own {
            _ if own == *leader => *lead += 1,
            NO_GROUP => {}
            _ if *lead == 0 || *leader == NO_GROUP => (*leader, *lead) = (own, 1),
            _ => *lead -= 1,
        }
    }
    let (cells, mut paths) = (
        cells.into_iter().collect::<Vec<_>>(),
        vec![String::new(); COLOURS.len()],
    );
    for run in cells.chunk_by(|(one, first), (other, second)| {
        (one.0, one.1 + 1, first.0) == (other.0, other.1, second.0)
    }) {
        let ((y, x), (colour, _)) = run[0];
        let _ = write!(
            paths[colour],
            "M{} {}h{}",
            f64::from(x) * cell,
            f64::from(y) * cell,
            (run.len() - 1) as f64 * cell
        );
    }
    paths
        .iter()
        .zip(COLOURS)
        .rev()
        .for_each(|(path, colour)| stroke(path, colour, width, out));
}

fn lines(points: &[Point], place: Place<'_>, out: &mut String) {
    let mut grouped: Vec<&Point> = points.iter().filter(|point| point.group >= 0).collect();
    // Where nothing is below the axis, the vertical is a radius itself.
    let is_radial = points.iter().all(|point| point.y >= 0.0);
    let radius = |point: &Point| {
        if is_radial {
            point.y
        } else {
            point.x.hypot(point.y)
        }
    };
    grouped.sort_by(|one, other| {
        one.group
            .cmp(&other.group)
            .then(radius(one).total_cmp(&radius(other)))
    });
    let mut paths = vec![String::new(); COLOURS.len()];
    for group in grouped
        .chunk_by(|one, other| one.group == other.group)
        .take(MAX_LINES)
    {
        for (at, point) in group.iter().enumerate() {
            let (x, y) = place(point);
            let _ = write!(
                paths[colour(point.group)],
                "{}{x:.1} {y:.1}",
                if at == 0 { 'M' } else { 'L' }
            );
        }
    }
    let width = if grouped.len() > 2_000 { 0.25 } else { 1.0 };
    paths
        .iter()
        .zip(COLOURS)
        .for_each(|(path, colour)| stroke(path, colour, width, out));
}

fn crosses(points: &[Point], place: Place<'_>, out: &mut String) {
    let cells: std::collections::BTreeSet<(i32, i32)> = points
        .iter()
        .map(place)
        .map(|(x, y)| (x as i32, y as i32))
        .collect();
    let path: String = cells
        .iter()
        .take(MAX_LINES)
        .map(|(x, y)| format!("M{} {y}h8m-4-4v8", x - 4))
        .collect();
    stroke(&path, "#000000", 1.2, out);
}
