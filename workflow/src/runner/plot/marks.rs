//! Dots, lines and crosses as SVG paths, one for each colour.
//!
//! Points fall into the cells of a grid, and each cell is drawn once, so a million points make a
//! file of bounded size. A point in a group wins its cell from one in none, which keeps small
//! clusters visible in dense noise.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;

/// Told apart also by those who confuse red and green. The last is for rows in no group.
const COLOURS: [&str; 11] = [
    "#4477aa", "#ee6677", "#228833", "#ccaa22", "#33bbee", "#aa3377", "#ee7733", "#009988",
    "#332288", "#884411", "#cfcfcf",
];
const NO_GROUP: usize = COLOURS.len() - 1;
const CROSS_COLOUR: &str = "#000000";
const CROSS_WIDTH_PIXELS: f64 = 1.2;
const OUTLINE_WIDTH_PIXELS: f64 = 2.0;

/// The most lines, or crosses, in a panel.
const MAX_SHAPES: usize = 20_000;
/// Up to these numbers of points, marks are drawn large and medium.
const FEW_POINTS: usize = 2_000;
const MANY_POINTS: usize = 50_000;

pub(super) struct Point {
    pub x: f64,
    pub y: f64,
    /// A negative one is none.
    pub group: i64,
}

/// The values that a chart shows, and the pixels of the page that it shows them in.
pub(super) struct Viewport {
    pub x_values: Range<f64>,
    pub y_values: Range<f64>,
    pub x_pixels: Range<i32>,
    pub y_pixels: Range<i32>,
}

/// A position on the page, from its top left corner.
struct Pixel {
    x: f64,
    y: f64,
}

impl Viewport {
    fn project(&self, point: &Point) -> Pixel {
        let width = self.x_values.end - self.x_values.start;
        let height = self.y_values.end - self.y_values.start;
        Pixel {
            x: interpolate(&self.x_pixels, (point.x - self.x_values.start) / width),
            y: interpolate(&self.y_pixels, (self.y_values.end - point.y) / height),
        }
    }
}

/// The position that is `share` of the way from the first of `pixels` to the last.
fn interpolate(pixels: &Range<i32>, share: f64) -> f64 {
    f64::from(pixels.start) + share * f64::from(pixels.end - 1 - pixels.start)
}

/// The index in [`COLOURS`] for a group.
fn colour_of(group: i64) -> usize {
    if group < 0 {
        NO_GROUP
    } else {
        group as usize % NO_GROUP
    }
}

struct DotSize {
    cell_pixels: f64,
    width_pixels: f64,
}

impl DotSize {
    fn for_points(count: usize) -> Self {
        let cell_pixels = if count <= MANY_POINTS { 1.0 } else { 2.0 };
        let width_pixels = if count <= FEW_POINTS {
            5.0
        } else if count <= MANY_POINTS {
            2.5
        } else {
            2.0
        };
        Self {
            cell_pixels,
            width_pixels,
        }
    }
}

/// Cells are ordered row by row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct GridCell {
    row: i32,
    column: i32,
}

/// A running vote for a cell's colour, which that of the majority wins (Boyer and Moore).
struct Vote {
    colour: usize,
    lead: u32,
}

impl Vote {
    fn add(&mut self, colour: usize) {
        if colour == self.colour {
            self.lead += 1;
        } else if colour == NO_GROUP {
            // Noise never takes a cell from a group.
        } else if self.lead == 0 || self.colour == NO_GROUP {
            *self = Self { colour, lead: 1 };
        } else {
            self.lead -= 1;
        }
    }
}

/// A cell with the colour that has won it.
struct Dot {
    cell: GridCell,
    colour: usize,
}

pub(super) fn draw_dots(points: &[Point], viewport: &Viewport, out: &mut String) {
    let size = DotSize::for_points(points.len());
    let mut votes = BTreeMap::new();
    for point in points {
        let pixel = viewport.project(point);
        let cell = GridCell {
            row: (pixel.y / size.cell_pixels) as i32,
            column: (pixel.x / size.cell_pixels) as i32,
        };
        let colour = colour_of(point.group);
        votes
            .entry(cell)
            .or_insert(Vote { colour, lead: 0 })
            .add(colour);
    }
    let dots: Vec<Dot> = votes
        .into_iter()
        .map(|(cell, vote)| Dot {
            cell,
            colour: vote.colour,
        })
        .collect();

    // Neighbours in a row that have one colour are one stroke. With its round ends, a stroke of no
    // length is a dot.
    let continues = |left: &Dot, right: &Dot| {
        left.cell.row == right.cell.row
            && left.cell.column + 1 == right.cell.column
            && left.colour == right.colour
    };
    let mut paths = vec![String::new(); COLOURS.len()];
    for run in dots.chunk_by(continues) {
        let first = &run[0];
        let x = f64::from(first.cell.column) * size.cell_pixels;
        let y = f64::from(first.cell.row) * size.cell_pixels;
        let length = (run.len() - 1) as f64 * size.cell_pixels;
        let _ = write!(paths[first.colour], "M{x} {y}h{length}");
    }

    // The noise goes first, so that the groups lie on top of it.
    for (path, colour) in paths.iter().zip(COLOURS).rev() {
        write_path(path, colour, size.width_pixels, out);
    }
}

/// Joins the points of each group, from the origin outwards.
pub(super) fn draw_lines(points: &[Point], viewport: &Viewport, out: &mut String) {
    // Where nothing is below the axis, the vertical is a radius itself.
    let is_y_radius = points.iter().all(|point| point.y >= 0.0);
    let radius = |point: &Point| {
        if is_y_radius {
            point.y
        } else {
            point.x.hypot(point.y)
        }
    };
    let mut grouped: Vec<&Point> = points.iter().filter(|point| point.group >= 0).collect();
    grouped.sort_by(|one, other| {
        let by_radius = radius(one).total_cmp(&radius(other));
        one.group.cmp(&other.group).then(by_radius)
    });

    let mut paths = vec![String::new(); COLOURS.len()];
    let groups = grouped.chunk_by(|one, other| one.group == other.group);
    for group in groups.take(MAX_SHAPES) {
        for (index, point) in group.iter().enumerate() {
            let command = if index == 0 { 'M' } else { 'L' };
            let Pixel { x, y } = viewport.project(point);
            let _ = write!(paths[colour_of(point.group)], "{command}{x:.1} {y:.1}");
        }
    }

    let width_pixels = if grouped.len() > FEW_POINTS {
        0.25
    } else {
        1.0
    };
    for (path, colour) in paths.iter().zip(COLOURS) {
        write_path(path, colour, width_pixels, out);
    }
}

/// Joins the points in their order.
pub(super) fn draw_outline(points: &[Point], viewport: &Viewport, out: &mut String) {
    let mut path = String::new();
    for point in points {
        let command = if path.is_empty() { 'M' } else { 'L' };
        let Pixel { x, y } = viewport.project(point);
        let _ = write!(path, "{command}{x:.1} {y:.1}");
    }
    write_path(&path, COLOURS[0], OUTLINE_WIDTH_PIXELS, out);
}

pub(super) fn draw_crosses(points: &[Point], viewport: &Viewport, out: &mut String) {
    let mut centres = BTreeSet::new();
    for point in points {
        let pixel = viewport.project(point);
        centres.insert((pixel.x as i32, pixel.y as i32));
    }

    let mut path = String::new();
    for (x, y) in centres.into_iter().take(MAX_SHAPES) {
        // Two strokes of 8 pixels.
        let _ = write!(path, "M{} {y}h8m-4-4v8", x - 4);
    }
    write_path(&path, CROSS_COLOUR, CROSS_WIDTH_PIXELS, out);
}

fn write_path(path: &str, colour: &str, width_pixels: f64, out: &mut String) {
    if path.is_empty() {
        return;
    }
    let stroke = format!(r#"stroke="{colour}" stroke-width="{width_pixels}""#);
    let _ = writeln!(
        out,
        r#"<path fill="none" {stroke} stroke-linecap="round" d="{path}"/>"#
    );
}
