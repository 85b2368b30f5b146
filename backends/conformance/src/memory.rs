//! Copies, fills, arenas and constant memory.

use septum_core::options::Limit;
use septum_core::{ErrorKind, Grid, Result, args};

use crate::fixture::{Fixture, PATIENCE, refusal};

crate::tests! {
    copies_go_in_every_direction, fills_cover_exactly_their_slice, a_freed_block_is_not_reused_under_a_reader,
    handles_may_be_dropped_with_work_queued, running_out_is_recoverable_and_names_the_holders,
    a_steady_pipeline_allocates_nothing, a_frame_gives_its_memory_back, uniforms_are_written_in_stream_order,
    new_buffers_can_be_poisoned, offsets_past_two_gibibytes_work,
}

fn copies_go_in_every_direction(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    for len in [1, 1000, 3_000_001] {
        let values: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
        let host = || f.device.host_buffer::<u8>("host", len + 3)?.slice(3..);
        let device = || f.device.alloc::<u8>("device", len + 5)?.slice(5..);
        let (first, second, third, x, y) = (host()?, host()?, host()?, device()?, device()?);
        first.write()?.copy_from_slice(&values);
        a.copy(&first, &second)?;
        a.copy(&second, &x)?;
        a.copy(&x, &y)?;
        a.copy(&y, &third)?;
        assert!(third.to_vec()? == values, "{len} bytes");
    }
    Ok(())
}

fn fills_cover_exactly_their_slice(f: &Fixture) -> Result<()> {
    fn check<T: septum_core::Number + Default + PartialEq>(f: &Fixture, value: T) -> Result<()> {
        let [a] = f.streams()?;
        for len in [3, 1_000_003] {
            let (x, host) = (
                a.alloc::<T>("x", len)?,
                f.device.host_buffer::<T>("host", len)?,
            );
            a.zero(&x)
                .and_then(|()| a.fill(&x.slice(1..len - 1)?, value))?;
            a.zero(&host)
                .and_then(|()| a.fill(&host.slice(1..len - 1)?, value))?;
            let mut expected = vec![value; len];
            (expected[0], expected[len - 1]) = (T::default(), T::default());
            assert!(
                a.read(&x)? == expected && host.to_vec()? == expected,
                "{len} of {}",
                T::NAME
            );
        }
        Ok(())
    }
    check(f, 0xa5_u8)?;
    check(f, -2_i16)?;
    check(f, 1.5_f32)?;
    check(f, 0x0123_4567_89ab_cdef_u64)
}

fn a_freed_block_is_not_reused_under_a_reader(f: &Fixture) -> Result<()> {
    let ([a, b], y) = (f.streams()?, f.buffer("y", &[0; 256])?);
    for is_long_lived in [false, true] {
        let alloc = || {
            if is_long_lived {
                f.device.alloc::<u32>("x", 256)
            } else {
                a.alloc("x", 256)
            }
        };
        let x = alloc()?;
        a.fill(&x, 5)?;
        a.synchronize()?;
        let gate = b.gate("reader")?;
        b.copy(&x, &y)?;
        drop(x);
        let others = (0..32).map(|_| alloc()).collect::<Result<Vec<_>>>()?;
        others.iter().try_for_each(|other| a.fill(other, 6))?;
        // Reuse may also be made safe by waiting for the reader, so this need not finish.
        let _ = a.synchronize_timeout(crate::fixture::A_MOMENT);
        gate.open();
        assert_eq!(b.read(&y)?, [5; 256]);
    }
    Ok(())
}

fn handles_may_be_dropped_with_work_queued(f: &Fixture) -> Result<()> {
    let (host, event) = {
        let f = f.with(|_| {})?;
        let ([a], x, y) = (
            f.streams()?,
            f.buffer("x", &[4; 2])?,
            f.buffer("y", &[0; 2])?,
        );
        f.slow_copy(&a, &x, &y)?;
        (a.download(&y)?, a.record()?)
    };
    event.synchronize_timeout(PATIENCE)?;
    assert_eq!(host.to_vec()?, [4; 2]);
    Ok(())
}

fn running_out_is_recoverable_and_names_the_holders(f: &Fixture) -> Result<()> {
    const MIB: usize = 1 << 20;
    let limit = Limit::Bytes(64 * MIB as u64);
    let f = f.with(|options| (options.memory.device, options.memory.host) = (limit, limit))?;
    let [a] = f.streams()?;
    let (hog, host_hog) = (
        a.alloc::<u8>("hog", 40 * MIB)?,
        f.device.host_buffer::<u8>("host hog", 40 * MIB)?,
    );
    a.zero(&hog)?;
    refusal(
        a.alloc::<u8>("more", 30 * MIB),
        ErrorKind::OutOfMemory,
        &["`more`", "30 MiB", "64 MiB", "`hog`"],
    );
    refusal(
        f.device.host_buffer::<u8>("more", 30 * MIB),
        ErrorKind::OutOfMemory,
        &["`host hog`"],
    );
    drop((hog, host_hog));
    a.zero(&f.device.alloc::<u8>("more", 50 * MIB)?)?;
    a.synchronize()
}

fn a_steady_pipeline_allocates_nothing(f: &Fixture) -> Result<()> {
    let [a, b] = f.streams()?;
    let batch = |round: usize| {
        let x = a.upload("x", &vec![1_u32; 100_000 + round % 3 * 50_000])?;
        let y = b.alloc::<u32>("y", x.len())?;
        b.zero(&y).and_then(|()| f.blend(&b, &x, &y))?;
        b.read(&y).map(|values| assert_eq!(values[0], 1))
    };
    (0..9).try_for_each(batch)?;
    let before = f.device.memory_report()?;
    (0..60).try_for_each(batch)?;
    assert_eq!(
        f.device.memory_report()?.system_allocations,
        before.system_allocations
    );
    Ok(())
}

fn a_frame_gives_its_memory_back(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    for _ in 0..100 {
        let frame = a.frame("sort");
        a.zero(&frame.alloc::<u32>("keys", 1 << 18)?)?;
        a.zero(&frame.alloc::<u32>("rows", 1 << 18)?)?;
    }
    let report = f.device.memory_report()?;
    assert!(report.peak_bytes < 3 << 20, "{report}");
    assert!(report.to_string().contains("keys"), "{report}");
    Ok(())
}

fn uniforms_are_written_in_stream_order(f: &Fixture) -> Result<()> {
    let ([a], out, table) = (
        f.streams()?,
        f.buffer("out", &[0; 6])?,
        f.device.uniform::<u32>("table", 2)?,
    );
    f.device.kernel("conformance.look_up")?;
    let (gate, mut values) = (a.gate("queue all first")?, [0; 2]);
    for round in 0..3 {
        values = values.map(|value| value + 10);
        a.write(&table, &values)?;
        f.launch(
            &a,
            "look_up",
            Grid::items(2),
            args![&table, &out.slice(2 * round..2 * round + 2)?],
        )?;
    }
    gate.open();
    assert_eq!(a.read(&out)?, [10, 10, 20, 20, 30, 30]);
    Ok(())
}

fn new_buffers_can_be_poisoned(f: &Fixture) -> Result<()> {
    let f = f.with(|options| options.debug.poison = true)?;
    let [a] = f.streams()?;
    a.zero(&a.alloc::<i32>("earlier", 9)?)?;
    assert_eq!(a.read(&a.alloc::<i32>("x", 9)?)?, [-1; 9]);
    assert!(
        a.read(&f.device.alloc::<f32>("y", 9)?)?
            .iter()
            .all(|value| value.is_nan())
    );
    Ok(())
}

fn offsets_past_two_gibibytes_work(f: &Fixture) -> Result<()> {
    const EDGE: usize = 1 << 32;
    let [a] = f.streams()?;
    let bytes = match a.alloc::<u8>("large", EDGE + 8) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            septum_core::bail!(Unsupported, "{error}")
        }
        bytes => bytes?,
    };
    let windows = [0, EDGE / 2 - 4, EDGE - 4].map(|start| bytes.slice(start..start + 8));
    for (value, window) in (0..).zip(&windows) {
        a.fill(&window.clone()?, value)?;
        f.launch(&a, "mark", Grid::items(8), args![&window.clone()?])?;
    }
    for (value, window) in (1..).zip(windows) {
        assert_eq!(a.read(&window?)?, [value; 8]);
    }
    refusal(
        f.launch(&a, "mark", Grid::items(8), args![&bytes]),
        ErrorKind::InvalidArgument,
        &["2147483647"],
    );
    Ok(())
}
