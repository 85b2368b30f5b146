//! Writing files so that nothing is lost.
//!
//! A [`Destination`] is where a path leads. [`Protection`] decides whether what is there may be
//! replaced. A [`Publisher`] makes a set of files appear whole, or not at all.

mod destination;
mod digest;
mod durable;
mod error;
mod protection;
mod publisher;
mod staged;

pub use destination::Destination;
pub(crate) use destination::resolve;
pub(crate) use digest::{digest, digest_of_file, digest_of_stream};
pub(crate) use error::Conflict;
pub use protection::{FileKind, Protection};
pub(crate) use protection::{InputIdentity, NewTable};
pub(crate) use publisher::FileSet;
pub use publisher::Publisher;
pub(crate) use staged::StagedFile;
