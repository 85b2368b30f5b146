//! `THREAD`, `BARRIER()` and the collectives, against plain Rust.

use std::fmt::Debug;
use std::ops::Add;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::{Element, Grid, Result, args};

use crate::case::test_cases;
use crate::fixture::Fixture;

test_cases! {
    threads_keep_their_variables_across_barriers_in_helpers,
    a_collective_can_decide_about_a_barrier,
    a_block_adds_up_what_its_threads_have_gathered,
    shared_arrays_start_as_zeros_in_each_block_of_each_loop,
    collectives_have_a_fixed_order,
    ballots_have_a_bit_for_each_thread,
}

const WARP: usize = 32;
/// Part of a warp, one and a part, and whole ones.
const BLOCK_SIZES: [usize; 3] = [5, 45, 256];
const BLOCKS: usize = 3;

/// The fixture, on a device that gives `kernel` blocks of this size.
fn with_block_size(fixture: &Fixture, kernel: &str, size: usize) -> Result<Fixture> {
    fixture.reopen(|options| {
        let name = format!("conformance.{kernel}");
        options.rtc.launch.insert(name, size as u32);
    })
}

fn random_words(count: usize) -> Vec<u32> {
    let mut random = Pcg64::seed_from_u64(count as u64);
    (0..count).map(|_| random.random()).collect()
}

fn threads_keep_their_variables_across_barriers_in_helpers(fixture: &Fixture) -> Result<()> {
    for size in BLOCK_SIZES {
        let fixture = with_block_size(fixture, "mirror", size)?;
        let [a] = fixture.streams()?;
        let values = random_words(BLOCKS * size - 2);
        let x = a.upload("x", &values)?;
        let out = a.alloc::<u32>("out", values.len())?;
        fixture.launch(&a, "mirror", Grid::blocks(2), args![&x, &out])?;

        let expected = (0..values.len()).map(|i| {
            let image = values.get(i / size * size + size - 1 - i % size);
            values[i].wrapping_add(image.map_or(0, |image| image.wrapping_mul(3)))
        });
        assert_eq!(a.read(&out)?, Vec::from_iter(expected), "blocks of {size}");
    }
    Ok(())
}

fn a_collective_can_decide_about_a_barrier(fixture: &Fixture) -> Result<()> {
    const SIZE: usize = 45;
    let fixture = with_block_size(fixture, "halve_together", SIZE)?;
    let [a] = fixture.streams()?;
    let mut values = [1_u32; BLOCKS * SIZE];
    values[SIZE + 40] = 100;
    values[2 * SIZE] = 8;
    let x = a.upload("x", &values)?;
    let rounds = a.alloc::<u32>("rounds", values.len())?;
    fixture.launch(
        &a,
        "halve_together",
        Grid::blocks(BLOCKS),
        args![&x, &rounds],
    )?;
    assert_eq!(a.read(&rounds)?, [[0; SIZE], [4; SIZE], [1; SIZE]].concat());
    Ok(())
}

fn a_block_adds_up_what_its_threads_have_gathered(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let values = random_words(5000);
    let x = a.upload("x", &values)?;
    let expected = values.into_iter().fold(0, u32::wrapping_add);
    for grid_items in [1, 700, x.len()] {
        let total = fixture.buffer("total", &[0])?;
        fixture.launch(&a, "add_up", Grid::items(grid_items), args![&x, &total])?;
        assert_eq!(a.read(&total)?, [expected]);
    }
    Ok(())
}

fn shared_arrays_start_as_zeros_in_each_block_of_each_loop(fixture: &Fixture) -> Result<()> {
    let fixture = with_block_size(fixture, "count_threads", 45)?;
    let [a] = fixture.streams()?;
    let counts = a.alloc::<u32>("counts", 10)?;
    fixture.launch(&a, "count_threads", Grid::blocks(2), args![&counts])?;
    assert_eq!(a.read(&counts)?, [45; 10]);
    Ok(())
}

/// Combines each value with the one that is 16 further, then 8, and so on.
fn tree<T: Copy>(values: &[T], combine: fn(T, T) -> T) -> T {
    let mut values = values.to_vec();
    for half in [16, 8, 4, 2, 1] {
        for at in 0..half.min(values.len().saturating_sub(half)) {
            values[at] = combine(values[at], values[at + half]);
        }
    }
    values[0]
}

/// Each value takes in the one that is 1 before it, then 2, and so on.
fn inclusive_scan<T: Copy + Add<Output = T>>(warp: &[T]) -> Vec<T> {
    let mut sums = warp.to_vec();
    for distance in [1, 2, 4, 8, 16] {
        for at in (distance..sums.len()).rev() {
            sums[at] = sums[at - distance] + sums[at];
        }
    }
    sums
}

/// What the kernel writes for one block.
fn collectives<T: Copy + Default + PartialOrd + Add<Output = T>>(block: &[T]) -> Vec<T> {
    let operations: [fn(T, T) -> T; 3] = [
        |a, b| a + b,
        |a, b| if b < a { b } else { a },
        |a, b| if a < b { b } else { a },
    ];
    let of_block = operations.map(|combine| {
        let of_warps = Vec::from_iter(block.chunks(WARP).map(|warp| tree(warp, combine)));
        tree(&of_warps, combine)
    });

    let mut results = Vec::new();
    let mut in_earlier_warps = T::default();
    for (number, warp) in block.chunks(WARP).enumerate() {
        let sums = inclusive_scan(warp);
        for (lane, &own) in warp.iter().enumerate() {
            let before = lane.checked_sub(1).map_or(T::default(), |at| sums[at]);
            results.extend(operations.map(|combine| tree(warp, combine)));
            results.extend([before, *warp.get((lane + 7) % WARP).unwrap_or(&own)]);
            results.extend(of_block);
            results.push(in_earlier_warps + before);
            results.push(*block.get(3 * (number * WARP + lane)).unwrap_or(&own));
        }
        in_earlier_warps = in_earlier_warps + sums[warp.len() - 1];
    }
    results
}

fn collectives_have_a_fixed_order(fixture: &Fixture) -> Result<()> {
    // These differ so much in size that any other order rounds otherwise.
    let float = |word: u32| (word.cast_signed() >> (word % 24)) as f32 / 3.0;
    compare_collectives(fixture, "collect_f32", float)?;
    compare_collectives(fixture, "collect_i64", |word| {
        i64::from(word.cast_signed()) << 20
    })
}

fn compare_collectives<T>(fixture: &Fixture, kernel: &str, make: fn(u32) -> T) -> Result<()>
where
    T: Element + Default + Debug + PartialOrd + Add<Output = T>,
{
    for size in BLOCK_SIZES {
        let fixture = with_block_size(fixture, kernel, size)?;
        let [a] = fixture.streams()?;
        let values = Vec::from_iter(random_words(BLOCKS * size).into_iter().map(make));
        let expected = Vec::from_iter(values.chunks(size).flat_map(collectives));

        let x = a.upload("x", &values)?;
        let out = a.alloc::<T>("out", expected.len())?;
        fixture.launch(&a, kernel, Grid::blocks(2), args![&x, &out])?;
        assert_eq!(a.read(&out)?, expected, "`{kernel}`, blocks of {size}");
    }
    Ok(())
}

fn ballots_have_a_bit_for_each_thread(fixture: &Fixture) -> Result<()> {
    const SIZE: usize = 45;
    let fixture = with_block_size(fixture, "vote", SIZE)?;
    let [a] = fixture.streams()?;
    let values = random_words(BLOCKS * SIZE);
    let x = a.upload("x", &values)?;
    let ballots = a.alloc::<u32>("ballots", values.len())?;
    let counts = a.alloc::<u32>("counts", values.len())?;
    fixture.launch(
        &a,
        "vote",
        Grid::blocks(BLOCKS),
        args![&x, &ballots, &counts],
    )?;

    let vote = |value: &u32| u32::from(value.is_multiple_of(3));
    let mut expected_ballots = Vec::new();
    let mut expected_counts = Vec::new();
    for block in values.chunks(SIZE) {
        expected_counts.extend([block.iter().map(vote).sum::<u32>(); SIZE]);
        for warp in block.chunks(WARP) {
            let ballot = warp
                .iter()
                .rev()
                .fold(0, |bits, value| bits << 1 | vote(value));
            expected_ballots.extend(vec![ballot; warp.len()]);
        }
    }
    assert_eq!(a.read(&ballots)?, expected_ballots);
    assert_eq!(a.read(&counts)?, expected_counts);
    Ok(())
}
