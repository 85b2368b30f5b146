//! Which commands have failed, and what depends on them.
//!
//! A host callback can fail, and so can a kernel that declares errors or has checks. That is nearly
//! every kernel, so a launch must cost little here. Each such command gets:
//!
//! - a [`CommandStatus`] on the host, which holds its result once that is known;
//! - a *record* in the [`StatusTable`] on the device (see [`septum_lang::abi`]);
//! - a *ticket*, the number that names the record. A command that fails writes its ticket into the
//!   record's first word.
//!
//! Later kernels carry the tickets of the commands that they depend on as *guards*, and return at
//! once if a record shows its ticket. A stream's launches get records in a row, and one copy before
//! the next event or wait brings them all to a mirror on the host.
//!
//! # Graphs
//!
//! The launches of a graph cannot get new tickets for each replay, so a graph has a table of its
//! own, and counts as one command in the main table. A failure passes between the two tables by a
//! copy of one byte: a first word that shows no failure is its ticket with the top byte set, so that
//! byte means the same in every record.

mod command;
mod failure;
mod record;
mod table;
mod taken;
mod tickets;

pub(crate) use command::{
    CommandStatus, ErrorDeps, FallibleCommand, FallibleKernel, FallibleWork, Guards,
};
pub(crate) use failure::KernelFailures;
pub(crate) use record::{RECORD_BYTES, Record};
pub(crate) use table::StatusTable;
pub(crate) use tickets::Tickets;
