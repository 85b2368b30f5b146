//! The table of status records on the device, and reading results from its mirror on the host.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use septum_lang::abi::{RECORD_WORDS, RECORDS, ticket_of};

use super::command::{CommandStatus, ErrorDeps, FallibleWork};
use super::failure::KernelFailures;
use super::record::{NO_INDEX, RECORD_BYTES, Record, not_failed_word};
use crate::backend::{self, Allocation, Command, DeviceBackend, Region, Space};
use crate::{Cause, Result, catch_panic};

const TABLE_BYTES: usize = RECORDS * RECORD_BYTES;

/// [`septum_lang::abi`] describes its records.
#[derive(Debug)]
pub(crate) struct StatusTable {
    pub device: Allocation,
    mirror: Allocation,
    /// Held while results are resolved, so that no record is reused under a reader. It is never
    /// held across a backend call.
    resolve_lock: Mutex<()>,
}

impl StatusTable {
    /// Allocates the table, and clears it on `stream`.
    pub fn allocate(backend: &dyn DeviceBackend, stream: &dyn backend::Stream) -> Result<Self> {
        let table = Self {
            device: backend.allocate(Space::Device, TABLE_BYTES)?,
            mirror: backend.allocate(Space::Host, TABLE_BYTES)?,
            resolve_lock: Mutex::new(()),
        };
        for index in 0..RECORDS {
            table.write_mirror(index, not_failed_word(index));
        }

        let upload = table.on_host(0).copy_to(table.on_device(0), RECORDS);
        // SAFETY: both are new and have this size, and the wait below ends the copy before any
        // other use.
        unsafe { stream.submit(&upload) }?;
        stream.synchronize()?;
        Ok(table)
    }

    /// # Safety
    ///
    /// `backend` allocated the table, every command has finished, and every status is resolved.
    pub unsafe fn free(&self, backend: &dyn DeviceBackend) {
        // SAFETY: both have this size, and the caller vouches for the rest.
        unsafe {
            backend.free(self.device, TABLE_BYTES);
            backend.free(self.mirror, TABLE_BYTES);
        }
    }

    pub fn on_device(&self, index: usize) -> Record {
        let table = Region::start_of(self.device);
        Record { table, index }
    }

    pub fn on_host(&self, index: usize) -> Record {
        let table = Region::start_of(self.mirror);
        Record { table, index }
    }

    /// The copy that brings the records of launches to the host.
    pub fn download(&self, records: Range<usize>) -> Command {
        let first = records.start;
        self.on_device(first)
            .copy_to(self.on_host(first), records.len())
    }

    /// The copy that follows a host callback.
    pub fn upload(&self, index: usize) -> Command {
        self.on_host(index).copy_to(self.on_device(index), 1)
    }

    fn mirrored(&self, index: usize) -> &[AtomicU32; RECORD_WORDS] {
        let address = self.on_host(index).region().address();
        // SAFETY: the record is inside the mirror, which is aligned host memory and is freed only
        // after every command has finished. Callers touch it only while no copy does.
        unsafe { &*(address as *const _) }
    }

    fn write_mirror(&self, index: usize, first_word: u32) {
        let [first, indices @ ..] = self.mirrored(index);
        first.store(first_word, Relaxed);
        for index in indices {
            index.store(NO_INDEX, Relaxed);
        }
    }

    /// Returns the first failure in `deps`, all of whose commands have finished.
    #[inline]
    pub fn check(&self, deps: &ErrorDeps) -> Result<()> {
        for status in deps.statuses() {
            self.resolve(status)?;
        }
        Ok(())
    }

    /// Works out the result of a finished command: the failure of a parent, or else its own.
    pub(super) fn resolve(&self, status: &Arc<CommandStatus>) -> Result<()> {
        if let Some(result) = status.result.get() {
            return result.clone();
        }

        let _resolving = self.resolve_lock.lock();
        // The chain of parents can be too long for recursion. Commands are mostly resolved in
        // order, and then this allocates nothing.
        let mut children = Vec::new();
        let mut next = status.clone();
        loop {
            let mut parents = next.parents.lock();
            let unresolved = parents.statuses().iter().find(|own| !own.is_resolved());
            if let Some(parent) = unresolved.cloned() {
                drop(parents);
                children.push(std::mem::replace(&mut next, parent));
                continue;
            }

            let inherited = parents.statuses().iter().find_map(|parent| parent.error());
            next.result.get_or_init(|| match inherited {
                Some(error) => Err(error.clone()),
                None => self.own_result(&next),
            });
            *parents = ErrorDeps::default();
            drop(parents);
            match children.pop() {
                Some(child) => next = child,
                None => break,
            }
        }
        status.result.get().cloned().unwrap_or(Ok(()))
    }

    /// The result of a command whose parents have succeeded.
    fn own_result(&self, status: &CommandStatus) -> Result<()> {
        match &status.command.work {
            FallibleWork::Host => {}
            FallibleWork::Kernel(kernel) => {
                let record = status.guard_record();
                if let Some(cause) = self.kernel_failure(status, record, status.ticket(), kernel) {
                    return Err(cause.into());
                }
            }
            FallibleWork::Graph(kernels) => {
                // In the graph's own table, the first record is for the work before the graph.
                let own_tickets = (1..).map(ticket_of);
                let records = status.records.clone().zip(own_tickets);
                for (kernel, (record, ticket)) in kernels.iter().zip(records) {
                    let failure = self.kernel_failure(status, record, ticket, &kernel.failures);
                    if let Some(mut cause) = failure {
                        kernel.label.clone_into(&mut cause.command);
                        return Err(cause.into());
                    }
                }
            }
        }
        Ok(())
    }

    /// Why the launch with this record and ticket has failed, if it has.
    fn kernel_failure(
        &self,
        status: &CommandStatus,
        record: usize,
        ticket: u32,
        kernel: &KernelFailures,
    ) -> Option<Cause> {
        let words = self.mirrored(record);
        if words[0].load(Relaxed) != ticket {
            return None;
        }
        Some(kernel.cause(status, &words.each_ref().map(|word| word.load(Relaxed))))
    }

    /// Runs a host callback, unless a command that it depends on has failed, and stores the result
    /// in its status and in its record on the host.
    pub fn run_callback(&self, status: &CommandStatus, callback: impl FnOnce() -> Result<()>) {
        let parents = status.parents.lock().clone();
        let result = self
            .check(&parents)
            .and_then(|()| run_catching(status, callback));

        let record = status.guard_record();
        let first_word = match result {
            Ok(()) => not_failed_word(record),
            Err(_) => status.ticket(),
        };
        self.write_mirror(record, first_word);

        let _ = status.result.set(result);
        *status.parents.lock() = ErrorDeps::default();
    }
}

/// Turns a callback's error or panic into the failure of its command.
fn run_catching(status: &CommandStatus, callback: impl FnOnce() -> Result<()>) -> Result<()> {
    let cause = match catch_panic(callback) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => status.failure_from(&error),
        Err(panic) => status.failure(format!("it panicked: {panic}")),
    };
    Err(cause.into())
}
