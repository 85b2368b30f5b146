//! Building blocks for plugins. Each gives the same bits on every backend, floats included.
//!
//! A stage makes a primitive while it is prepared, and calls it while it runs. A program with streams and buffers of
//! its own does both through a [`Toolkit`](septum_sdk::Toolkit).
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
//!
//! ```
//! # use septum_cpu as _;
//! use septum_primitives::Scan;
//! use septum_sdk::Toolkit;
//!
//! let device = septum_core::Device::open(&Default::default())?;
//! let (stream, tools) = (device.stream("main")?, Toolkit::new(&device, Scan::<u32>::new)?);
//! let counts = stream.upload("counts", &[3, 1, 4, 0])?;
//! tools.run(&stream, |scan, session| scan.exclusive(session.context(), &session.span(&counts)?))?;
//! assert_eq!(stream.read(&counts)?, [0, 3, 4, 8]);
//! # Ok::<(), septum_sdk::Error>(())
//! ```

mod compact;
mod gather;
mod groups;
mod histogram;
mod lookup;
mod reduce;
mod scan;
mod sort;

pub use compact::{Compact, Selection};
pub use gather::Gather;
pub use groups::Groups;
pub use histogram::Histogram;
pub use reduce::{Operation, Reduce, ReduceByKey, Runs, Summable};
pub use scan::Scan;
pub use sort::{Sort, Sorted};

septum_sdk::include_kernels!();

septum_sdk::register!(septum_sdk::StageInfo::new::<lookup::Lookup>(
    "primitives.lookup",
    "Adds `columns` of the table `from`, joined by the integer column `key`",
    lookup::PARAMETERS,
));

/// The values that one block of `sums.c` or `sort.c` works on.
const TILE: usize = 4096;
