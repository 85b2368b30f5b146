//! Timing, and the table of the rounds' medians.

use std::collections::BTreeMap;
use std::time::Instant;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// As `report` in `timing.h`: the median microseconds of one of the `count` things that `work` does.
pub fn time(
    samples: usize,
    count: usize,
    mut work: impl FnMut() -> septum::Result<()>,
) -> septum::Result<f64> {
    work()?;
    let sample = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64() * 1e6 / count as f64)
    };
    (0..samples)
        .map(sample)
        .collect::<septum::Result<_>>()
        .map(median)
}

/// For each job and peer, the microseconds of septum and of the peer in each round.
#[derive(Default)]
pub struct Rounds(BTreeMap<(String, String), Vec<[f64; 2]>>);

impl Rounds {
    pub fn add(&mut self, job: &str, peer: &str, own: f64, theirs: f64) {
        self.0
            .entry((job.to_owned(), peer.to_owned()))
            .or_default()
            .push([own, theirs]);
    }

    pub fn print(&self) {
        println!("| | peer | septum, µs | peer, µs | septum's speed |\n|---|---|---|---|---|");
        for ((job, peer), rounds) in &self.0 {
            let of = |value: fn(&[f64; 2]) -> f64| median(rounds.iter().map(value).collect());
            let (own, theirs, ratio) = (
                of(|times| times[0]),
                of(|times| times[1]),
                of(|times| times[1] / times[0]),
            );
            println!("| {job} | {peer} | {own:.2} | {theirs:.2} | {ratio:.2}× |");
        }
    }
}
