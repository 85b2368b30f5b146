//! Tables from Python, and back. `septum/_tables.py` is the other side.

mod carried;
mod input;
mod output;
mod values;

pub use self::input::{Data, Input, PendingInput, address_of, scalar_type};
pub use self::output::Results;
pub use self::values::{Values, batch_from_python, batch_to_python};
