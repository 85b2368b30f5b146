//! The points, sorted by cell.
//!
//! A point's row is its index in the input, and its position is its index in this order.

use septum_sdk::Span;

use crate::grid::CellGrid;

pub(crate) struct Points<'a> {
    pub grid: CellGrid,
    /// How far a search of the grid may reach.
    pub radius: f32,
    pub dims: usize,
    /// The dimension of each of the grid's axes.
    pub axis_dims: Vec<usize>,
    /// By cell: its first position. One more entry has the number of points.
    pub cell_starts: Span<'a, u32>,
    /// By position.
    pub cells: Span<'a, u32>,
    /// By row.
    pub positions: Span<'a, u32>,
    /// By position.
    pub rows: Span<'a, u32>,
    /// By position, or empty for one batch.
    pub batches: Span<'a, u32>,
    /// By position, with a column for each dimension. Each is as long as there are points, which in a
    /// replayed run only kernels know.
    pub coords: Span<'a, f32>,
}
