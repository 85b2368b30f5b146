//! Timing, and the table of the rounds' medians.

use std::collections::BTreeMap;
use std::time::Instant;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn microseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e6
}

/// The median microseconds of one of the `count` things that `work` does, after a warm-up call.
///
/// It must stay the same as `report` in `timing.h`.
pub fn time(
    samples: usize,
    count: usize,
    mut work: impl FnMut() -> septum::Result<()>,
) -> septum::Result<f64> {
    work()?;
    let mut times_us = Vec::new();
    for _ in 0..samples {
        let start = Instant::now();
        work()?;
        times_us.push(microseconds_since(start) / count as f64);
    }
    Ok(median(times_us))
}

/// A row of the table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Comparison {
    job: String,
    peer: String,
}

/// The times of septum and of a peer in one round.
struct Round {
    own_us: f64,
    peer_us: f64,
}

/// All rounds of each comparison.
#[derive(Default)]
pub struct Rounds(BTreeMap<Comparison, Vec<Round>>);

impl Rounds {
    pub fn add(&mut self, job: &str, peer: &str, own_us: f64, peer_us: f64) {
        let comparison = Comparison {
            job: job.to_owned(),
            peer: peer.to_owned(),
        };
        let rounds = self.0.entry(comparison).or_default();
        rounds.push(Round { own_us, peer_us });
    }

    /// Prints a Markdown table.
    pub fn print(&self) {
        println!("| | peer | septum, µs | peer, µs | septum's speed |\n|---|---|---|---|---|");
        for (Comparison { job, peer }, rounds) in &self.0 {
            let median_of = |value: fn(&Round) -> f64| median(rounds.iter().map(value).collect());
            let own_us = median_of(|round| round.own_us);
            let peer_us = median_of(|round| round.peer_us);
            let ratio = median_of(|round| round.peer_us / round.own_us);
            println!("| {job} | {peer} | {own_us:.2} | {peer_us:.2} | {ratio:.2}× |");
        }
    }
}
