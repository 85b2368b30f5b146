//! Compiling on several threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// Calls `map` on each item, on up to `threads` threads, and gives the results in order.
///
/// These are plain threads and not rayon's: a pool's thread that waited here could steal work
/// which needs a lock that it already holds.
pub(crate) fn parallel_map<I: Sync, T: Send + Sync>(
    items: &[I],
    threads: usize,
    map: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    let results: Vec<OnceLock<T>> = items.iter().map(|_| OnceLock::new()).collect();
    let next_index = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next_index.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else {
                break;
            };
            results[index].get_or_init(|| map(item));
        }
    };

    thread::scope(|scope| {
        // The caller is one of the threads, and does the share of any that fails to start.
        for _ in 1..threads.min(items.len()) {
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });

    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}
