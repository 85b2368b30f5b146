//! The primitives on every backend, against the standard library.

#[path = "support/targets.rs"]
mod targets;

use std::collections::HashMap;
use std::ops::Add;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum::primitives::{
    Compact, Gather, Groups, Histogram, Operation, Reduce, ReduceByKey, Scan, Sort, Summable,
};
use septum::sdk::{Context, Setup, Toolkit};
use septum::{Device, ErrorKind, Result};

/// Around the sizes of a lane group and a tile.
const LENGTHS: [usize; 10] = [0, 1, 17, 4095, 4096, 4097, 20_000, 65_536, 65_537, 300_001];

/// Runs `check` once for each length.
fn for_lengths<T>(
    device: &Device,
    prepare: impl FnOnce(&mut Setup<'_>) -> Result<T>,
    check: impl Fn(&T, Context<'_>, usize, &mut Pcg64) -> Result<()>,
) -> Result<()> {
    let toolkit = Toolkit::new(device, prepare)?;
    let stream = device.stream("test")?;
    let mut random = Pcg64::seed_from_u64(5);
    for len in LENGTHS {
        toolkit.run(&stream, |tools, session| {
            check(tools, session.context(), len, &mut random)
        })?;
    }
    Ok(())
}

/// For each value, the sum of those before it.
fn exclusive_sums<T: Copy + From<u8> + Add<Output = T>>(values: &[T]) -> Vec<T> {
    let mut sums = Vec::new();
    let mut sum = T::from(0);
    for &value in values {
        sums.push(sum);
        sum = sum + value;
    }
    sums
}

fn scans_and_reductions_match_plain_loops(device: &Device) -> Result<()> {
    let prepare =
        |setup: &mut Setup<'_>| Ok((Scan::<i64>::new(setup)?, Reduce::<i64>::new(setup)?));
    for_lengths(device, prepare, |(scan, reduce), cx, len, random| {
        let values: Vec<i64> = (0..len)
            .map(|_| random.random_range(-1 << 40..1 << 40))
            .collect();
        let span = cx.upload("values", &values)?;

        let sum = values.iter().sum::<i64>();
        let min = values.iter().copied().min().unwrap_or(i64::MAX);
        let max = values.iter().copied().max().unwrap_or(i64::MIN);
        assert_eq!(reduce.all(cx, &span, Operation::Sum)?.read()?[0], sum);
        assert_eq!(reduce.all(cx, &span, Operation::Min)?.read()?[0], min);
        assert_eq!(reduce.all(cx, &span, Operation::Max)?.read()?[0], max);

        let offsets = [0, 0, len / 3, len];
        let expected: Vec<i64> = offsets
            .windows(2)
            .map(|pair| values[pair[0]..pair[1]].iter().sum())
            .collect();
        let offsets = cx.upload("offsets", &offsets.map(|offset| offset as u32))?;
        let totals = reduce.segments(cx, &span, &offsets, Operation::Sum)?;
        assert_eq!(totals.read()?, expected);

        scan.exclusive(cx, &span)?;
        assert!(span.read()? == exclusive_sums(&values), "{len}");
        Ok(())
    })
}

/// The documented tree: runs of 16, over and over.
fn tree_sum(values: &[f32]) -> f32 {
    let sums: Vec<f32> = values
        .chunks(16)
        .map(|run| run.iter().fold(0.0, |sum, value| sum + value))
        .collect();
    if sums.len() > 1 {
        tree_sum(&sums)
    } else {
        sums.first().copied().unwrap_or(0.0)
    }
}

fn float_sums_follow_a_fixed_tree(device: &Device) -> Result<()> {
    for_lengths(device, Reduce::<f32>::new, |reduce, cx, len, random| {
        let values: Vec<f32> = (0..len).map(|_| random.random_range(-1e3..1e3)).collect();
        let span = cx.upload("values", &values)?;
        let sum = reduce.all(cx, &span, Operation::Sum)?;
        assert_eq!(sum.read()?, [tree_sum(&values)]);
        Ok(())
    })
}

fn sorts_are_stable(device: &Device) -> Result<()> {
    fn check<K: Summable + PartialOrd>(device: &Device, key: fn(&mut Pcg64) -> K) -> Result<()> {
        for_lengths(device, Sort::<K>::new, |sort, cx, len, random| {
            let keys: Vec<K> = (0..len).map(|_| key(random)).collect();
            let mut rows: Vec<u32> = (0..len as u32).collect();
            rows.sort_by(|&a, &b| keys[a as usize].partial_cmp(&keys[b as usize]).unwrap());
            let sorted_keys: Vec<K> = rows.iter().map(|&row| keys[row as usize]).collect();

            let sorted = sort.run(cx, &cx.upload("keys", &keys)?)?;
            assert!(sorted.keys.read()? == sorted_keys, "{len} of {}", K::NAME);
            assert!(sorted.rows.read()? == rows, "{len} of {}", K::NAME);
            Ok(())
        })
    }

    check::<u32>(device, |random| {
        random.random::<u32>() >> random.random_range(0..32)
    })?;
    check::<f32>(device, |random| random.random_range(-500..500) as f32 / 3.0)?;
    check::<i64>(device, |random| {
        random.random::<i64>() >> random.random_range(0..64)
    })
}

fn selections_counts_and_runs_match_plain_loops(device: &Device) -> Result<()> {
    let prepare = |setup: &mut Setup<'_>| {
        Ok((
            Compact::new(setup)?,
            Histogram::new(setup)?,
            ReduceByKey::<u32>::new(setup)?,
        ))
    };
    for_lengths(
        device,
        prepare,
        |(compact, histogram, by_key), cx, len, random| {
            let keys: Vec<u32> = (0..len).map(|_| random.random_range(0..3)).collect();
            let span = cx.upload("keys", &keys)?;

            let keep: Vec<u8> = keys.iter().map(|&key| key as u8).collect();
            let expected = (0..len as u32).filter(|&row| keep[row as usize] != 0);
            let kept = compact.select(cx, &cx.upload("keep", &keep)?)?;
            assert!(kept.exact()?.read()?.into_iter().eq(expected));

            let count_below = |limit| keys.iter().filter(|&&key| key < limit).count() as u32;
            let offsets = histogram.offsets(cx, &span, 4)?;
            assert_eq!(offsets.read()?, [0, 1, 2, 3, 4].map(count_below));

            let expected = keys
                .chunk_by(|a, b| a == b)
                .map(|run| (run[0], run.iter().sum::<u32>()));
            let runs = by_key.run(cx, &span, &span, Operation::Sum)?;
            let actual = runs.keys.read()?.into_iter().zip(runs.totals.read()?);
            assert!(actual.eq(expected));
            Ok(())
        },
    )
}

/// From about a million rows on, the flags are packed into words.
fn long_selections_match_plain_loops(device: &Device) -> Result<()> {
    let mut random = Pcg64::seed_from_u64(5);
    let toolkit = Toolkit::new(device, Compact::new)?;
    for len in [1 << 20, (1 << 20) + 31] {
        // Stretches with no row, with all rows, and with some.
        let flag = |row: usize| [128, 0, random.random_range(0..3)][row / 1000 % 3];
        let keep: Vec<u8> = (0..len).rev().map(flag).collect();
        toolkit.run(&device.stream("test")?, |compact, session| {
            let cx = session.context();
            let expected = (0..len as u32).filter(|&row| keep[row as usize] != 0);
            let kept = compact.select(cx, &cx.upload("keep", &keep)?)?;
            assert!(kept.exact()?.read()?.into_iter().eq(expected));
            Ok(())
        })?;
    }
    Ok(())
}

fn groups_are_numbered_by_their_first_row(device: &Device) -> Result<()> {
    for_lengths(device, Groups::new, |groups, cx, len, random| {
        let mut random_column = |limit: i64| -> Vec<i64> {
            (0..len)
                .map(|_| random.random_range(-limit..limit) << 50)
                .collect()
        };
        let a = random_column(1000);
        let b = random_column(3);

        let mut first_rows = HashMap::new();
        let mut expected = Vec::new();
        for (row, key) in a.iter().zip(&b).enumerate() {
            expected.push(*first_rows.entry(key).or_insert(row as u32));
        }

        let columns = [cx.upload("a", &a)?, cx.upload("b", &b)?];
        assert!(groups.first_rows(cx, &columns)?.read()? == expected);
        Ok(())
    })
}

fn a_gather_checks_its_indices(device: &Device) -> Result<()> {
    Toolkit::new(device, Gather::<i16>::new)?.run(&device.stream("test")?, |gather, session| {
        let cx = session.context();
        let pick = |indices: &[u32]| {
            let values = cx.upload("values", &[-5, 6])?;
            let indices = cx.upload("indices", indices)?;
            gather.run(cx, &values, &indices)?.read()
        };
        assert_eq!(pick(&[1, 0, 1])?, [6, -5, 6]);
        assert_eq!(pick(&[1, 2]).unwrap_err().kind(), ErrorKind::Failed);
        Ok(())
    })
}

/// Past 1,024 tiles the totals get a scan of their own. Small whole numbers add up exactly as
/// floats too.
fn long_scans_match_plain_loops(device: &Device) -> Result<()> {
    fn check<T: Summable + From<u8> + Add<Output = T>>(device: &Device, len: usize) -> Result<()> {
        let mut random = Pcg64::seed_from_u64(2);
        let values: Vec<T> = (0..len)
            .map(|_| random.random_range(0..3_u8).into())
            .collect();
        Toolkit::new(device, Scan::<T>::new)?.run(&device.stream("test")?, |scan, session| {
            let span = session.context().upload("values", &values)?;
            scan.exclusive(session.context(), &span)?;
            let expected = exclusive_sums(&values);
            assert!(span.read()? == expected, "{len} of {}", T::NAME);
            Ok(())
        })
    }

    // The checks watch each access, which takes too long for millions.
    let scale = if device.info().backend == "check" {
        1
    } else {
        210
    };
    check::<u32>(device, 20_011 * scale)?;
    check::<f32>(device, 20_011 * scale)?;
    check::<f64>(device, 10_007 * scale)
}

fn float_scans_have_the_bits_of_the_cpu_device(device: &Device) -> Result<()> {
    let cpu = Device::open(&Default::default())?;
    let cpu_toolkit = Toolkit::new(&cpu, Scan::<f32>::new)?;
    let cpu_stream = cpu.stream("reference")?;
    let scanned = |scan: &Scan<f32>, cx: Context<'_>, values: &[f32]| {
        let span = cx.upload("values", values)?;
        scan.exclusive(cx, &span)?;
        span.read()
    };

    for_lengths(device, Scan::<f32>::new, |scan, cx, len, random| {
        let values: Vec<f32> = (0..len).map(|_| random.random_range(-1e3..1e3)).collect();
        let expected = cpu_toolkit.run(&cpu_stream, |scan, session| {
            scanned(scan, session.context(), &values)
        })?;
        assert!(scanned(scan, cx, &values)? == expected, "{len}");
        Ok(())
    })
}

fn kernels_and_spans_of_another_toolkit_are_refused(device: &Device) -> Result<()> {
    let foreign_toolkit = Toolkit::new(device, Scan::<u32>::new)?;
    let own_toolkit = Toolkit::new(device, Scan::<u32>::new)?;
    let stream = device.stream("test")?;

    foreign_toolkit.run(&stream, |foreign_scan, foreign_session| {
        own_toolkit.run(&stream, |own_scan, own_session| {
            let cx = own_session.context();
            let own_span = cx.upload("values", &[1, 2])?;
            let foreign_span = foreign_session.context().upload("values", &[1, 2])?;

            let refused = [
                foreign_scan.exclusive(cx, &own_span),
                own_scan.exclusive(cx, &foreign_span),
                own_span.copy_from(&foreign_span),
            ];
            assert_eq!(
                refused.map(|outcome| outcome.unwrap_err().kind()),
                [ErrorKind::InvalidArgument; 3]
            );
            own_scan.exclusive(cx, &own_span)
        })
    })
}

fn main() {
    let mut all = targets::targets(&[2], &["ordering=strict", "debug.poison=true"]);
    let checked = [
        "backend=check",
        "ordering=strict",
        "debug.poison=true",
        "debug.poison_byte=165",
        "backends.check.uninitialised=true",
    ];
    all.push(septum_conformance::Target::new("check", targets::options(&checked)).required(true));

    let mut trials = Vec::new();
    for target in all {
        trials.extend(targets::trials!(target;
            scans_and_reductions_match_plain_loops,
            float_sums_follow_a_fixed_tree,
            sorts_are_stable,
            selections_counts_and_runs_match_plain_loops,
            long_selections_match_plain_loops,
            groups_are_numbered_by_their_first_row,
            a_gather_checks_its_indices,
            long_scans_match_plain_loops,
            float_scans_have_the_bits_of_the_cpu_device,
            kernels_and_spans_of_another_toolkit_are_refused,
        ));
    }

    // The sort has a branch for hardware with warps, which this runs on any machine. Optimising its
    // unrolled collectives for a CPU would take gcc minutes.
    let warps = [
        "backend=cpu",
        "rtc.mode=always",
        "rtc.flags=['-DSEPTUM_HAS_WARPS', '-O0']",
    ];
    let warps =
        septum_conformance::Target::new("cpu_warps", targets::options(&warps)).required(true);
    trials.extend(targets::trials!(warps; sorts_are_stable));
    septum_conformance::run(trials)
}
