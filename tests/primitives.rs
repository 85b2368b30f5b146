//! The primitives on every backend, against the standard library.

#[path = "support/targets.rs"]
mod targets;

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
    let (toolkit, stream, mut random) = (
        Toolkit::new(device, prepare)?,
        device.stream("test")?,
        Pcg64::seed_from_u64(5),
    );
    LENGTHS.into_iter().try_for_each(|len| {
        toolkit.run(&stream, |tools, session| {
            check(tools, session.context(), len, &mut random)
        })
    })
}

fn scans_and_reductions_match_plain_loops(device: &Device) -> Result<()> {
    for_lengths(
        device,
        |setup| Ok((Scan::<i64>::new(setup)?, Reduce::<i64>::new(setup)?)),
        |(scan, reduce), cx, len, random| {
            let values: Vec<i64> = (0..len)
                .map(|_| random.random_range(-1 << 40..1 << 40))
                .collect();
            let span = cx.upload("values", &values)?;
            let all =
                |operation| Ok::<_, septum::Error>(reduce.all(cx, &span, operation)?.read()?[0]);
            assert_eq!(all(Operation::Sum)?, values.iter().sum::<i64>());
            assert_eq!(
                all(Operation::Min)?,
                values.iter().copied().min().unwrap_or(i64::MAX)
            );
            assert_eq!(
                all(Operation::Max)?,
                values.iter().copied().max().unwrap_or(i64::MIN)
            );
            let offsets = [0, 0, len / 3, len];
            let totals = reduce.segments(
                cx,
                &span,
                &cx.upload("offsets", &offsets.map(|at| at as u32))?,
                Operation::Sum,
            )?;
            assert!(
                totals.read()?.into_iter().eq(offsets
                    .windows(2)
                    .map(|pair| values[pair[0]..pair[1]].iter().sum::<i64>()))
            );
            scan.exclusive(cx, &span)?;
            assert!(
                span.read()?.into_iter().eq(values
                    .iter()
                    .scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value)))),
                "{len}"
            );
            Ok(())
        },
    )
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
        assert_eq!(
            reduce
                .all(cx, &cx.upload("values", &values)?, Operation::Sum)?
                .read()?,
            [tree_sum(&values)]
        );
        Ok(())
    })
}

fn sorts_are_stable(device: &Device) -> Result<()> {
    fn check<K: Summable + PartialOrd>(device: &Device, key: fn(&mut Pcg64) -> K) -> Result<()> {
        for_lengths(device, Sort::<K>::new, |sort, cx, len, random| {
            let keys: Vec<K> = (0..len).map(|_| key(random)).collect();
            let mut rows: Vec<u32> = (0..len as u32).collect();
            rows.sort_by(|&a, &b| keys[a as usize].partial_cmp(&keys[b as usize]).unwrap());
            let sorted = sort.run(cx, &cx.upload("keys", &keys)?)?;
            assert!(
                sorted
                    .keys
                    .read()?
                    .into_iter()
                    .eq(rows.iter().map(|&row| keys[row as usize])),
                "{len} of {}",
                K::NAME
            );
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
            let (span, keep) = (
                cx.upload("keys", &keys)?,
                keys.iter().map(|&key| key as u8).collect::<Vec<_>>(),
            );
            let kept = compact
                .select(cx, &cx.upload("keep", &keep)?)?
                .exact()?
                .read()?;
            assert!(
                kept.into_iter()
                    .eq((0..len as u32).filter(|&row| keep[row as usize] != 0))
            );
            let below = |limit| keys.iter().filter(|&&key| key < limit).count() as u32;
            assert_eq!(
                histogram.offsets(cx, &span, 4)?.read()?,
                [0, 1, 2, 3, 4].map(below)
            );
            let (runs, expected) = (
                by_key.run(cx, &span, &span, Operation::Sum)?,
                keys.chunk_by(|a, b| a == b),
            );
            assert!(
                runs.keys
                    .read()?
                    .into_iter()
                    .zip(runs.totals.read()?)
                    .eq(expected.map(|run| (run[0], run.iter().sum::<u32>())))
            );
            Ok(())
        },
    )
}

fn groups_are_numbered_by_their_first_row(device: &Device) -> Result<()> {
    for_lengths(device, Groups::new, |groups, cx, len, random| {
        let columns = [1000, 3].map(|most| {
            (0..len)
                .map(|_| random.random_range(-most..most) << 50)
                .collect::<Vec<i64>>()
        });
        let mut firsts = std::collections::HashMap::new();
        let expected = (0..len).map(|row| {
            *firsts
                .entry((columns[0][row], columns[1][row]))
                .or_insert(row as u32)
        });
        assert!(
            groups
                .first_rows(
                    cx,
                    &[cx.upload("a", &columns[0])?, cx.upload("b", &columns[1])?]
                )?
                .read()?
                .into_iter()
                .eq(expected)
        );
        Ok(())
    })
}

fn a_gather_checks_its_indices(device: &Device) -> Result<()> {
    Toolkit::new(device, Gather::<i16>::new)?.run(&device.stream("test")?, |gather, session| {
        let cx = session.context();
        let pick = |indices: &[u32]| {
            gather
                .run(
                    cx,
                    &cx.upload("values", &[-5, 6])?,
                    &cx.upload("indices", indices)?,
                )?
                .read()
        };
        assert_eq!(pick(&[1, 0, 1])?, [6, -5, 6]);
        assert_eq!(pick(&[1, 2]).unwrap_err().kind(), ErrorKind::Failed);
        Ok(())
    })
}

/// Past 1,024 tiles the totals get a scan of their own. Small whole numbers add up exactly as floats too.
fn long_scans_match_plain_loops(device: &Device) -> Result<()> {
    fn check<T: Summable + From<u8> + std::ops::Add<Output = T>>(
        device: &Device,
        len: usize,
    ) -> Result<()> {
        let mut random = Pcg64::seed_from_u64(2);
        let values: Vec<T> = (0..len)
            .map(|_| random.random_range(0..3_u8).into())
            .collect();
        Toolkit::new(device, Scan::<T>::new)?.run(&device.stream("test")?, |scan, session| {
            let span = session.context().upload("values", &values)?;
            scan.exclusive(session.context(), &span)?;
            let expected = values.iter().scan(T::from(0), |sum, &value| {
                Some(std::mem::replace(sum, *sum + value))
            });
            assert!(
                span.read()?.into_iter().eq(expected),
                "{len} of {}",
                T::NAME
            );
            Ok(())
        })
    }
    // The checks watch each access, which takes too long for millions.
    let scale = if device.info().backend == "check" {
        1
    } else {
        210
    };
    check::<u32>(device, 20_011 * scale)
        .and(check::<f32>(device, 20_011 * scale))
        .and(check::<f64>(device, 10_007 * scale))
}

fn float_scans_have_the_bits_of_the_cpu_device(device: &Device) -> Result<()> {
    let cpu = Device::open(&Default::default())?;
    let (tools, reference) = (
        Toolkit::new(&cpu, Scan::<f32>::new)?,
        cpu.stream("reference")?,
    );
    let scanned = |scan: &Scan<f32>, cx: Context<'_>, values: &[f32]| {
        let span = cx.upload("values", values)?;
        scan.exclusive(cx, &span).and_then(|()| span.read())
    };
    for_lengths(device, Scan::<f32>::new, |scan, cx, len, random| {
        let values: Vec<f32> = (0..len).map(|_| random.random_range(-1e3..1e3)).collect();
        let expected = tools.run(&reference, |scan, session| {
            scanned(scan, session.context(), &values)
        })?;
        assert!(scanned(scan, cx, &values)? == expected, "{len}");
        Ok(())
    })
}

fn kernels_and_spans_of_another_toolkit_are_refused(device: &Device) -> Result<()> {
    let [one, other] = [(); 2].map(|()| Toolkit::new(device, Scan::<u32>::new));
    let (one, other, stream) = (one?, other?, device.stream("test")?);
    one.run(&stream, |ones, first| {
        other.run(&stream, |others, second| {
            let [own, foreign] =
                [second, first].map(|session| session.context().upload("values", &[1, 2]));
            let (cx, own, foreign) = (second.context(), own?, foreign?);
            let refused = [
                ones.exclusive(cx, &own),
                others.exclusive(cx, &foreign),
                own.copy_from(&foreign),
            ];
            assert_eq!(
                refused.map(|outcome| outcome.unwrap_err().kind()),
                [ErrorKind::InvalidArgument; 3]
            );
            others.exclusive(cx, &own)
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
    let trials = all.into_iter().flat_map(|target| {
        targets::trials!(target; scans_and_reductions_match_plain_loops, float_sums_follow_a_fixed_tree, sorts_are_stable,
            selections_counts_and_runs_match_plain_loops, groups_are_numbered_by_their_first_row, a_gather_checks_its_indices,
            long_scans_match_plain_loops, float_scans_have_the_bits_of_the_cpu_device, kernels_and_spans_of_another_toolkit_are_refused)
    });
    septum_conformance::run(trials.collect())
}
