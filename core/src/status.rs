//! Which commands have failed, and what depends on them.
//!
//! Only a host callback, or a kernel that declares errors, can fail. Each such command gets a [`Verdict`] and a
//! record in a table on the device (see [`septum_lang::abi`]). Later kernels carry the verdict's ticket as a guard,
//! and return at once if the record shows it. A copy behind the command brings the record to a mirror on the host.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use septum_lang::Descriptor;
use septum_lang::abi::{MAX_GUARDS, RECORD_WORDS, RECORDS};

use crate::backend::{Allocation, Command, Region};
use crate::order::{Clock, Point, Points};
use crate::{Cause, Error, Result, lock};

const RECORD_BYTES: usize = RECORD_WORDS * size_of::<u32>();
pub(crate) const TABLE_BYTES: usize = RECORDS * RECORD_BYTES;
const UNUSED: u32 = u32::MAX;

/// The outcome of one command that can fail, once it is known.
#[derive(Debug)]
pub(crate) struct Verdict {
    ticket: u32,
    point: Point,
    label: &'static str,
    stream: Arc<str>,
    kernel: Option<Arc<Descriptor>>,
    /// What the command depends on, until the outcome is known. If any of it fails, so does the command.
    parents: Mutex<Taint>,
    outcome: OnceLock<Result<()>>,
}

impl Verdict {
    pub fn ticket(&self) -> u32 {
        self.ticket
    }

    fn offset_bytes(&self) -> usize {
        self.ticket as usize % RECORDS * RECORD_BYTES
    }

    fn error(&self, message: String, index: Option<u32>) -> Error {
        Error::failed(Cause {
            command: self.label.to_owned(),
            stream: self.stream.to_string(),
            message,
            index,
        })
    }
}

/// The commands whose failure would be that of a stream, an event or some bytes. There is at most one of each stream,
/// since a verdict stands for those before it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Taint(Option<Arc<[Arc<Verdict>]>>);

impl Taint {
    pub fn of(verdict: Arc<Verdict>) -> Self {
        Self(Some(Arc::new([verdict])))
    }

    #[inline]
    fn verdicts(&self) -> &[Arc<Verdict>] {
        self.0.as_deref().unwrap_or_default()
    }

    #[inline]
    pub fn is_clean(&self) -> bool {
        self.0.is_none()
    }

    /// Takes in `other`, and lets go of whatever is known to have succeeded.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        if !(self.is_clean() && other.is_clean()) {
            self.merge_verdicts(other);
        }
    }

    fn merge_verdicts(&mut self, other: &Self) {
        let is_open = |verdict: &Arc<Verdict>| !matches!(verdict.outcome.get(), Some(Ok(())));
        let is_known =
            |verdict: &Arc<Verdict>| self.verdicts().iter().any(|own| Arc::ptr_eq(own, verdict));
        if self.verdicts().iter().all(is_open)
            && other.verdicts().iter().all(|v| is_known(v) || !is_open(v))
        {
            return;
        }
        let mut kept: Vec<Arc<Verdict>> = Vec::new();
        for verdict in self
            .verdicts()
            .iter()
            .chain(other.verdicts())
            .filter(|verdict| is_open(verdict))
        {
            // A failure whose error was taken is not among the parents of its stream's later verdicts.
            let has_failed = |verdict: &Verdict| matches!(verdict.outcome.get(), Some(Err(_)));
            match kept
                .iter_mut()
                .find(|kept| kept.point.stream == verdict.point.stream)
            {
                Some(kept) if has_failed(kept) => {}
                Some(kept)
                    if has_failed(verdict) || kept.point.sequence < verdict.point.sequence =>
                {
                    *kept = verdict.clone()
                }
                Some(_) => {}
                None => kept.push(verdict.clone()),
            }
        }
        self.0 = (!kept.is_empty()).then(|| kept.into());
    }

    /// The tickets for a launch to test, unless they are too many.
    ///
    /// The first result says whether something has failed already, in which case there is nothing to launch.
    pub fn guards(&self) -> (bool, Option<[u32; MAX_GUARDS]>) {
        let mut guards = [0; MAX_GUARDS];
        guards
            .iter_mut()
            .zip(self.verdicts())
            .for_each(|(guard, verdict)| *guard = verdict.ticket);
        let has_failed = self
            .verdicts()
            .iter()
            .any(|verdict| matches!(verdict.outcome.get(), Some(Err(_))));
        (
            has_failed,
            (self.verdicts().len() <= MAX_GUARDS).then_some(guards),
        )
    }
}

/// The table of records on the device, and its mirror on the host.
#[derive(Debug)]
pub(crate) struct StatusTable {
    pub device: Allocation,
    pub mirror: Allocation,
    /// Held while outcomes are worked out, so that no record is reused under a reader. Never held across a backend call.
    settling: Mutex<()>,
}

impl StatusTable {
    pub fn new(device: Allocation, mirror: Allocation) -> Self {
        Self {
            device,
            mirror,
            settling: Mutex::new(()),
        }
    }

    fn regions(&self, verdict: &Verdict) -> [Region; 2] {
        [self.device, self.mirror].map(|allocation| Region {
            allocation,
            offset_bytes: verdict.offset_bytes(),
        })
    }

    /// The copy that follows a kernel that can fail.
    pub fn fetch(&self, verdict: &Verdict) -> Command {
        let [from, to] = self.regions(verdict);
        Command::Copy {
            from,
            to,
            size_bytes: RECORD_BYTES,
        }
    }

    /// The copy that follows a host callback.
    pub fn publish(&self, verdict: &Verdict) -> Command {
        let [to, from] = self.regions(verdict);
        Command::Copy {
            from,
            to,
            size_bytes: RECORD_BYTES,
        }
    }

    /// The fill that makes the record of a failed command fit for another.
    pub fn clear(&self, verdict: &Verdict) -> Command {
        Command::Fill {
            to: self.regions(verdict)[0],
            size_bytes: RECORD_BYTES,
            bits: UNUSED.into(),
            width_bytes: 4,
        }
    }

    fn mirrored(&self, verdict: &Verdict) -> &[AtomicU32; RECORD_WORDS] {
        // SAFETY: the record is inside the mirror, which is aligned host memory and is freed only after every command
        // has finished. Callers touch it only while no copy does.
        unsafe { &*(self.regions(verdict)[1].address() as *const _) }
    }

    /// The first failure in `taint`, all of whose commands have finished.
    #[inline]
    pub fn check(&self, taint: &Taint) -> Result<()> {
        taint
            .verdicts()
            .iter()
            .try_for_each(|verdict| self.settle(verdict))
    }

    /// Works out the outcome of a finished command. A loop does it, since the chain of parents can be long.
    fn settle(&self, verdict: &Arc<Verdict>) -> Result<()> {
        if let Some(outcome) = verdict.outcome.get() {
            return outcome.clone();
        }
        let _settling = lock(&self.settling);
        let mut open = vec![verdict.clone()];
        while let Some(next) = open.last().cloned() {
            let parents = lock(&next.parents).clone();
            if let Some(parent) = parents
                .verdicts()
                .iter()
                .find(|parent| parent.outcome.get().is_none())
            {
                open.push(parent.clone());
                continue;
            }
            let inherited = parents
                .verdicts()
                .iter()
                .find_map(|parent| parent.outcome.get()?.clone().err());
            next.outcome
                .get_or_init(|| inherited.map_or_else(|| self.read_record(&next), Err));
            *lock(&next.parents) = Taint::default();
            open.pop();
        }
        verdict.outcome.get().cloned().unwrap_or(Ok(()))
    }

    fn read_record(&self, verdict: &Verdict) -> Result<()> {
        let [ticket, indices @ ..] = self
            .mirrored(verdict)
            .each_ref()
            .map(|word| word.load(Relaxed));
        let failures = verdict.kernel.iter().flat_map(|kernel| &kernel.failures);
        match indices
            .into_iter()
            .zip(failures)
            .min_by_key(|&(index, _)| index)
        {
            Some((index, failure)) if ticket == verdict.ticket => {
                Err(verdict.error(failure.message.clone(), Some(index)))
            }
            _ => Ok(()),
        }
    }

    /// Runs a host callback whose turn has come, unless what it depends on has failed, and notes the outcome.
    pub fn run_callback(&self, verdict: &Verdict, callback: impl FnOnce() -> Result<(), String>) {
        let parents = lock(&verdict.parents).clone();
        let outcome = self
            .check(&parents)
            .and_then(|()| callback().map_err(|message| verdict.error(message, None)));
        for (at, word) in self.mirrored(verdict).iter().enumerate() {
            word.store(
                if at == 0 && outcome.is_err() {
                    verdict.ticket
                } else {
                    UNUSED
                },
                Relaxed,
            );
        }
        let _ = verdict.outcome.set(outcome);
        *lock(&verdict.parents) = Taint::default();
    }
}

/// Hands out the table's records, and takes them back when no command can look at them any more.
#[derive(Debug)]
pub(crate) struct Tickets {
    /// The last ticket of each free record, and whether the record shows a failure still.
    free: Vec<(u32, bool)>,
    /// Commands not known to have finished, in the order of their submission.
    pending: VecDeque<Arc<Verdict>>,
    /// Tickets of failed commands, each with the last commands that may carry it as a guard.
    failed: Vec<(u32, Vec<Point>)>,
}

impl Default for Tickets {
    fn default() -> Self {
        Self {
            free: (0..RECORDS as u32)
                .rev()
                .map(|record| (record, false))
                .collect(),
            pending: VecDeque::new(),
            failed: Vec::new(),
        }
    }
}

impl Tickets {
    /// Whether a launch can have one ticket for itself and one to join its guards.
    pub fn has_room(&self) -> bool {
        self.free.len() >= 2
    }

    /// A verdict for the command that will end at `point`, and whether its record must be cleared first.
    pub fn issue(
        &mut self,
        point: Point,
        label: &'static str,
        stream: Arc<str>,
        kernel: Option<Arc<Descriptor>>,
        parents: Taint,
    ) -> Option<(Arc<Verdict>, bool)> {
        let (last, is_dirty) = self.free.pop()?;
        // A ticket differs from the record's earlier ones, from 0 and from UNUSED.
        let ticket = RECORDS as u32 + last % (1 << 31);
        let verdict = Verdict {
            ticket,
            point,
            label,
            stream,
            kernel,
            parents: Mutex::new(parents),
            outcome: OnceLock::new(),
        };
        self.pending.push_back(Arc::new(verdict));
        Some((self.pending.back()?.clone(), is_dirty))
    }

    /// Settles the commands that have finished. `tails` gives the end of every stream.
    pub fn collect(
        &mut self,
        table: &StatusTable,
        finished: &Clock,
        tails: impl Fn() -> Vec<Point>,
    ) {
        let Self {
            free,
            pending,
            failed,
        } = self;
        pending.retain(|verdict| {
            if finished.covers(&verdict.point) {
                match table.settle(verdict) {
                    Ok(()) => free.push((verdict.ticket, false)),
                    Err(_) => failed.push((verdict.ticket, tails())),
                }
            }
            !finished.covers(&verdict.point)
        });
        failed.retain(|(ticket, users)| {
            let is_unused = users.iter().all(|point| finished.covers(point));
            free.extend(is_unused.then_some((*ticket, true)));
            !is_unused
        });
    }

    /// What must finish for records to come back.
    pub fn awaited(&self) -> Points {
        let mut points = Points::new();
        let pending = self
            .pending
            .iter()
            .take(RECORDS / 2)
            .map(|verdict| &verdict.point);
        pending
            .chain(self.failed.iter().flat_map(|(_, users)| users))
            .for_each(|point| Point::keep_latest(&mut points, point));
        points
    }
}
