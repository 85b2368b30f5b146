//! The launches that are not known to have finished.
//!
//! A driver does not tell which kernel it is running, or which one has faulted, so reports name
//! these. One list serves the whole process, since a signal handler has no device. No other lock
//! is taken while its lock is held, since a lost device can be reported under any of them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Activity;
use crate::order::VectorClock;

/// The most launches that a message names. The earliest are the likeliest to be at fault.
const MAX_SUSPECTS: usize = 12;
/// The least free capacity that the list has after its repeats were merged.
const SPARE_ENTRIES: usize = 256;

/// In the order of launching.
///
/// This mutex is std's, since a signal handler unlocks it. To wake a waiter, parking_lot locks its
/// global table, which the interrupted thread may hold.
static LAUNCHES: Mutex<Vec<PendingLaunch>> = Mutex::new(Vec::new());

fn launches() -> MutexGuard<'static, Vec<PendingLaunch>> {
    LAUNCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

struct PendingLaunch {
    device_id: u64,
    stream: usize,
    sequence: u64,
    activity: Activity,
}

/// One device's part of the list.
pub(crate) struct UnfinishedLaunches {
    device_id: u64,
}

impl UnfinishedLaunches {
    pub fn new(device_id: u64) -> Self {
        Self { device_id }
    }

    /// Adds the launches that are command number `sequence` of `stream`: one, or those of a graph.
    pub fn add(
        &self,
        stream: usize,
        sequence: u64,
        activities: impl IntoIterator<Item = Activity>,
    ) {
        let mut launches = launches();
        for activity in activities {
            if launches.len() == launches.capacity() {
                merge_repeats(&mut launches);
            }
            launches.push(PendingLaunch {
                device_id: self.device_id,
                stream,
                sequence,
                activity,
            });
        }
    }

    pub fn remove_finished(&self, finished: &VectorClock) {
        launches().retain(|launch| {
            launch.device_id != self.device_id || launch.sequence > finished.get(launch.stream)
        });
    }

    pub fn suspects(&self) -> Suspects {
        let launches = launches();
        let own = launches
            .iter()
            .filter(|launch| launch.device_id == self.device_id);
        let mut earliest = Vec::new();
        visit_earliest(own, |activity| earliest.push(activity));
        Suspects { earliest }
    }
}

impl Drop for UnfinishedLaunches {
    fn drop(&mut self) {
        launches().retain(|launch| launch.device_id != self.device_id);
    }
}

/// The launches that may have caused a stall or a fault. It displays as the end of a message, which
/// is empty if there are none.
#[derive(Debug, Default)]
pub(crate) struct Suspects {
    earliest: Vec<Activity>,
}

impl fmt::Display for Suspects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.earliest.is_empty() {
            return Ok(());
        }
        let names: Vec<String> = self.earliest.iter().map(Activity::to_string).collect();
        let names = names.join(", ");
        write!(
            f,
            "; the earliest launches not known to have finished: {names}"
        )
    }
}

impl Activity {
    /// Visits the earliest launches that a driver is not known to have finished, each once.
    ///
    /// A signal handler may call this: it allocates nothing, and visits none rather than wait.
    pub fn visit_unfinished(visit: impl FnMut(Self)) {
        if let Ok(launches) = LAUNCHES.try_lock() {
            visit_earliest(launches.iter(), visit);
        }
    }
}

/// Visits the first [`MAX_SUSPECTS`] distinct activities, without allocating.
fn visit_earliest<'a>(
    launches: impl Iterator<Item = &'a PendingLaunch>,
    mut visit: impl FnMut(Activity),
) {
    let mut seen = [None; MAX_SUSPECTS];
    let mut count = 0;
    for launch in launches {
        if count < MAX_SUSPECTS && !seen.contains(&Some(launch.activity)) {
            seen[count] = Some(launch.activity);
            count += 1;
            visit(launch.activity);
        }
    }
}

/// Keeps one entry for each kernel, input and stream, so that a program which launches without
/// ever waiting does not make the list grow.
#[cold]
fn merge_repeats(launches: &mut Vec<PendingLaunch>) {
    let mut indices: HashMap<_, usize> = HashMap::new();
    let mut merged: Vec<PendingLaunch> = Vec::with_capacity(launches.len());
    for launch in launches.drain(..) {
        let key = (
            launch.device_id,
            launch.stream,
            launch.activity.kernel(),
            launch.activity.input(),
        );
        match indices.entry(key) {
            // The entry keeps its position, and stays until its last repeat has finished.
            Entry::Occupied(index) => merged[*index.get()].sequence = launch.sequence,
            Entry::Vacant(index) => {
                index.insert(merged.len());
                merged.push(launch);
            }
        }
    }

    // Doubling the capacity keeps the amortised cost of a launch constant.
    merged.reserve(merged.len() + SPARE_ENTRIES);
    *launches = merged;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::Name;
    use crate::order::SyncPoint;

    #[test]
    fn repeated_launches_take_bounded_room_and_stay_until_the_last_has_finished() {
        let unfinished = UnfinishedLaunches::new(u64::MAX);
        let message = || unfinished.suspects().to_string();
        let kernels = ["even", "odd"].map(|name| Activity::launched(Name::new(name)));
        for sequence in 1..=10_000 {
            unfinished.add(0, sequence, [kernels[sequence as usize % 2]]);
        }
        assert!(launches().len() < 1000);
        assert!(message().ends_with(": kernel `odd`, kernel `even`"));

        let mut finished = VectorClock::default();
        finished.join(&SyncPoint {
            stream: 0,
            sequence: 9_999,
            upstream: None,
        });
        unfinished.remove_finished(&finished);
        assert!(message().ends_with(": kernel `even`"));
    }
}
