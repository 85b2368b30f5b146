//! Building blocks for plugins. Each gives the same bits on every backend, floats included.
//!
//! A stage makes a primitive while it is prepared, and calls it while it runs. A program with
//! streams and buffers of its own does both through a `septum::sdk::Toolkit`.
//!
//! In a [replayable](septum_sdk::Setup::replayable) stage, each takes and gives spans whose lengths
//! are on the device, and none waits.
//!
//! | primitive | gives |
//! |---|---|
//! | [`Scan`] | prefix sums |
//! | [`Reduce`] | the sum, minimum or maximum of a span, or of each of its segments |
//! | [`ReduceByKey`] | the same for each run of equal keys |
//! | [`Sort`] | keys in order, with the stable order of their rows |
//! | [`Compact`] | the indices of the rows to keep |
//! | [`Gather`] | the values at some indices |
//! | [`Histogram`] | how often each key occurs, or an offset table |
//! | [`Groups`] | one number for the rows that agree in some columns |
//! | [`HashTable`] | the row that has a key |
//! | [`Finite`] | the first infinity or NaN |

#![deny(unsafe_code)]

mod compact;
mod finite;
mod gather;
mod groups;
mod hash_table;
mod histogram;
mod reduce;
mod reduce_by_key;
#[expect(unsafe_code, reason = "its kernels are `UNCHECKED`")]
mod scan;
mod sort;

pub use compact::{Compact, Selection};
pub use finite::Finite;
pub use gather::Gather;
pub use groups::Groups;
pub use hash_table::{HashTable, Keys};
pub use histogram::Histogram;
pub use reduce::{Operation, Reduce, Summable};
pub use reduce_by_key::{ReduceByKey, Runs};
pub use scan::Scan;
pub use sort::{Sort, Sorted};

septum_sdk::include_kernels!(mod kernels);

/// The kernel with which the engine keeps a stage's lengths on the device.
pub const COUNT_KERNEL: &str = "primitives.take_count";

/// The kernel with which the engine makes `f64` of a step's `ExactSum`s.
pub const ROUND_SUMS_KERNEL: &str = "primitives.round_sums";
/// The same for `ExactSum64`.
pub const ROUND_WIDE_SUMS_KERNEL: &str = "primitives.round_wide_sums";
