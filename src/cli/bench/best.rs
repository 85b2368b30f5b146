//! Chooses the configuration for `--best`. It departs from the usual one only where that really gains.

use septum_config::Layers;
use septum_core::options::{Form, Rtc, Threads};
use septum_core::{Options, Result, bail};

use super::cell::{CellStatus, Setup};
use super::matrix::Matrix;
use super::results::Results;
use crate::cli::timing::{Rank, Setting, is_really_slower, median};

/// The first line of the file.
pub(super) const HEADER: &str = "# The configuration that ranked best in `septum bench`.";

/// A setup that is right in every case.
struct Candidate {
    settings: Vec<Setting>,
    /// For each round that all its cells have had, the geometric mean of their costs.
    costs: Vec<f64>,
}

/// `usual` is the configuration without the matrix.
pub(super) fn config_file(matrix: &Matrix, results: &Results, usual: &Layers) -> Result<String> {
    let candidates = candidates(matrix, results);
    let is_unbeaten = |own: &&Candidate| {
        let mut others = candidates.iter();
        !others.any(|other| is_really_slower(&own.costs, &other.costs))
    };
    let Some(fastest) =
        (candidates.iter()).min_by(|a, b| median(&a.costs).total_cmp(&median(&b.costs)))
    else {
        bail!(
            Failed,
            "no configuration ran every case rightly, so none is the best"
        )
    };

    // Among equals the order of the matrix decides, and not chance.
    let is_usual = |setting: &Setting| is_usual(setting, usual);
    let changes = |own: &&Candidate| own.settings.iter().filter(|own| !is_usual(own)).count();
    let tied: Vec<&Candidate> = candidates.iter().filter(is_unbeaten).collect();
    let best = tied.iter().copied().min_by_key(changes).unwrap_or(fastest);

    let mut text = format!("{HEADER}\n");
    for (axis, setting) in best.settings.iter().enumerate() {
        if !makes_no_difference(axis, best, &candidates, &tied, is_usual) {
            text += &setting.to_toml();
        }
    }
    Ok(text)
}

/// In the order of the matrix.
fn candidates(matrix: &Matrix, results: &Results) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for setup in matrix.setups() {
        let cells: Vec<_> = results
            .cells
            .iter()
            .filter(|cell| cell.setup == setup)
            .collect();
        if cells.iter().any(|cell| cell.status != CellStatus::Ok) {
            continue;
        }
        let rounds = cells.iter().map(|cell| cell.costs.len()).min().unwrap_or(0);
        let geometric_mean = |round: usize| {
            let logs = cells.iter().map(|cell| cell.costs[round].ln());
            (logs.sum::<f64>() / cells.len() as f64).exp()
        };
        candidates.push(Candidate {
            settings: settings(matrix, setup),
            costs: (0..rounds).map(geometric_mean).collect(),
        });
    }
    candidates
}

/// One run at a time always has the least latency, which says nothing about a site's `in_flight`.
fn settings(matrix: &Matrix, setup: Setup) -> Vec<Setting> {
    let mut settings = matrix.settings(setup.config_index);
    if let Some(count) = setup.in_flight
        && matrix.in_flight.len() > 1
        && matrix.rounds.rank == Rank::Throughput
    {
        settings.push(Setting::new("in_flight", count as i64));
    }
    settings
}

/// Whether the configuration has the same effect without `setting`.
fn is_usual(setting: &Setting, usual: &Layers) -> bool {
    let effect = |layers: Layers| -> Result<Options> {
        let mut options = layers.build()?.options().clone();
        options.threads = Threads::from(options.threads.count());
        let rtc = &mut options.rtc;
        rtc.launch
            .retain(|_, size| *size != Rtc::DEFAULT_BLOCK_SIZE);
        rtc.min_blocks.retain(|_, count| *count != 0);
        rtc.form.retain(|_, form| *form != Form::Auto);
        Ok(options)
    };
    let with_it = Setting::apply(std::slice::from_ref(setting), usual.clone(), "").and_then(effect);
    with_it.is_ok_and(|options| effect(usual.clone()).is_ok_and(|usual| usual == options))
}

/// Whether an axis is a count whose values are all as good, and whose usual value was not tried. The
/// file then leaves that as it is.
fn makes_no_difference(
    axis: usize,
    best: &Candidate,
    all: &[Candidate],
    tied: &[&Candidate],
    is_usual: impl Fn(&Setting) -> bool,
) -> bool {
    let setting = &best.settings[axis];
    let differs_only_here = |other: &&Candidate| {
        let mut pairs = other.settings.iter().zip(&best.settings).enumerate();
        pairs.all(|(index, (theirs, ours))| (index == axis) == (theirs != ours))
    };
    let alternatives = all.iter().filter(differs_only_here).count();
    let tied_alternatives = tied.iter().copied().filter(differs_only_here).count();
    let is_count = setting.value.is_integer() && setting.key != "device";
    is_count && !is_usual(setting) && alternatives > 0 && tied_alternatives == alternatives
}
