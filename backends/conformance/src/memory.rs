//! Copies, fills, arenas and constant memory.

use std::sync::Arc;

use septum_core::options::Limit;
use septum_core::{ErrorKind, Grid, Number, Result, args, bail};

use crate::case::test_cases;
use crate::fixture::{Fixture, LONG_TIMEOUT, SHORT_WAIT, blended, expect_error};

const MIB: usize = 1 << 20;

test_cases! {
    copies_go_in_every_direction,
    fills_cover_exactly_their_slice,
    a_freed_block_is_not_reused_under_a_reader,
    handles_may_be_dropped_with_work_queued,
    running_out_is_recoverable_and_names_the_holders,
    a_steady_pipeline_allocates_nothing,
    a_frame_gives_its_memory_back,
    uniforms_are_written_in_stream_order,
    new_buffers_can_be_poisoned,
    a_reservation_refuses_writes_of_other_threads,
    host_values_can_be_imported,
    offsets_past_two_gibibytes_work: LargeBuffers,
}

fn copies_go_in_every_direction(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let device = &fixture.device;

    for len in [1, 1000, 3_000_001] {
        // The period is a prime, so that a piece in the wrong place shows.
        let values: Vec<u8> = (0..len).map(|index| (index % 251) as u8).collect();
        // The slices start at odd addresses.
        let on_host = || device.host_buffer::<u8>("host", len + 3)?.slice(3..);
        let on_device = || device.alloc::<u8>("device", len + 5)?.slice(5..);
        let first = on_host()?;
        let second = on_host()?;
        let third = on_host()?;
        let x = on_device()?;
        let y = on_device()?;

        first.write()?.copy_from_slice(&values);
        a.copy(&first, &second)?;
        a.copy(&second, &x)?;
        a.copy(&x, &y)?;
        a.copy(&y, &third)?;
        assert!(third.to_vec()? == values, "{len} bytes");
    }
    Ok(())
}

fn fills_cover_exactly_their_slice(fixture: &Fixture) -> Result<()> {
    fn check<T: Number + Default + PartialEq>(fixture: &Fixture, value: T) -> Result<()> {
        let [a] = fixture.streams()?;
        for len in [3, 1_000_003] {
            let x = a.alloc::<T>("x", len)?;
            let host = fixture.device.host_buffer::<T>("host", len)?;

            a.zero(&x)?;
            a.fill(&x.slice(1..len - 1)?, value)?;
            a.zero(&host)?;
            a.fill(&host.slice(1..len - 1)?, value)?;

            let mut expected = vec![T::default(); len];
            expected[1..len - 1].fill(value);
            assert!(a.read(&x)? == expected, "{len} of {}", T::NAME);
            assert!(
                host.to_vec()? == expected,
                "{len} of {} on the host",
                T::NAME
            );
        }
        Ok(())
    }
    check(fixture, 0xa5_u8)?;
    check(fixture, -2_i16)?;
    check(fixture, 1.5_f32)?;
    check(fixture, 0x0123_4567_89ab_cdef_u64)
}

fn a_freed_block_is_not_reused_under_a_reader(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let y = fixture.buffer("y", &[0; 256])?;

    for is_long_lived in [false, true] {
        let alloc = || {
            if is_long_lived {
                fixture.device.alloc::<u32>("x", 256)
            } else {
                a.alloc("x", 256)
            }
        };
        let x = alloc()?;
        a.fill(&x, 5)?;
        a.synchronize()?;

        // Free `x` while a copy from it is held back, and write to whatever is allocated next.
        let gate = b.gate("reader")?;
        b.copy(&x, &y)?;
        drop(x);
        let others = (0..32).map(|_| alloc()).collect::<Result<Vec<_>>>()?;
        for other in &others {
            a.fill(other, 6)?;
        }

        // Reuse may also be made safe by waiting for the reader, so this need not finish.
        let _ = a.synchronize_timeout(SHORT_WAIT);
        gate.open();
        assert_eq!(b.read(&y)?, [5; 256]);
    }
    Ok(())
}

fn handles_may_be_dropped_with_work_queued(fixture: &Fixture) -> Result<()> {
    let host;
    let event;

    {
        let fixture = fixture.reopen(|_| {})?;
        let [a] = fixture.streams()?;
        let x = fixture.buffer("x", &[4; 2])?;
        let y = fixture.buffer("y", &[0; 2])?;
        fixture.slow_copy(&a, &x, &y)?;
        host = a.download(&y)?;
        event = a.record()?;
        // The buffers, the stream and the device are dropped here.
    }
    event.synchronize_timeout(LONG_TIMEOUT)?;
    assert_eq!(host.to_vec()?, [4; 2]);
    Ok(())
}

fn running_out_is_recoverable_and_names_the_holders(fixture: &Fixture) -> Result<()> {
    let limit = Limit::Bytes(64 * MIB as u64);
    let fixture = fixture.reopen(|options| {
        options.memory.device = limit;
        options.memory.host = limit;
    })?;
    let [a] = fixture.streams()?;
    let hog = a.alloc::<u8>("hog", 40 * MIB)?;
    let host_hog = fixture.device.host_buffer::<u8>("host hog", 40 * MIB)?;

    a.zero(&hog)?;
    expect_error(
        a.alloc::<u8>("more", 30 * MIB),
        ErrorKind::OutOfMemory,
        &["`more`", "30 MiB", "64 MiB", "`hog`"],
    );
    expect_error(
        fixture.device.host_buffer::<u8>("more", 30 * MIB),
        ErrorKind::OutOfMemory,
        &["`host hog`"],
    );

    drop(hog);
    drop(host_hog);
    a.zero(&fixture.device.alloc::<u8>("more", 50 * MIB)?)?;
    a.synchronize()
}

fn a_steady_pipeline_allocates_nothing(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let run_batches = |count: usize| -> Result<()> {
        for batch in 0..count {
            let len = 100_000 + batch % 3 * 50_000;
            let x = a.upload("x", &vec![1_u32; len])?;
            let y = b.alloc::<u32>("y", len)?;
            b.zero(&y)?;
            fixture.blend(&b, &x, &y)?;
            assert_eq!(b.read(&y)?[0], 1);
        }
        Ok(())
    };

    // The first batches grow the arenas.
    run_batches(9)?;
    let before = fixture.device.memory_report()?;
    run_batches(60)?;
    let after = fixture.device.memory_report()?;
    assert_eq!(after.system_allocations, before.system_allocations);
    Ok(())
}

fn a_frame_gives_its_memory_back(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;

    for _ in 0..100 {
        let frame = a.frame("sort");
        a.zero(&frame.alloc::<u32>("keys", 1 << 18)?)?;
        a.zero(&frame.alloc::<u32>("rows", 1 << 18)?)?;
    }

    let report = fixture.device.memory_report()?;
    assert!(report.peak_bytes < 3 * MIB, "{report}");
    assert!(report.to_string().contains("keys"), "{report}");
    Ok(())
}

fn uniforms_are_written_in_stream_order(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let out = fixture.buffer("out", &[0; 6])?;
    let table = fixture.device.uniform::<u32>("table", 2)?;

    // A driver may not load code while a stream is held back.
    fixture.device.kernel("conformance.look_up")?;

    let gate = a.gate("queue all first")?;
    let mut values = [0; 2];
    for round in 0..3 {
        values = values.map(|value| value + 10);
        a.write(&table, &values)?;
        let part = out.slice(2 * round..2 * round + 2)?;
        fixture.launch(&a, "look_up", Grid::items(2), args![&table, &part])?;
    }
    gate.open();
    assert_eq!(a.read(&out)?, [10, 10, 20, 20, 30, 30]);
    Ok(())
}

fn new_buffers_can_be_poisoned(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.reopen(|options| options.debug.poison = true)?;
    let [a] = fixture.streams()?;

    // The next buffer may reuse this memory.
    a.zero(&a.alloc::<i32>("earlier", 9)?)?;
    let integers = a.read(&a.alloc::<i32>("x", 9)?)?;
    assert_eq!(integers, [-1; 9]);

    let floats = a.read(&fixture.device.alloc::<f32>("y", 9)?)?;
    assert!(floats.iter().all(|value| value.is_nan()));
    Ok(())
}

fn offsets_past_two_gibibytes_work(fixture: &Fixture) -> Result<()> {
    const FOUR_GIB: usize = 1 << 32;
    let [a] = fixture.streams()?;
    let bytes = match a.alloc::<u8>("large", FOUR_GIB + 8) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => bail!(Unsupported, "{error}"),
        result => result?,
    };

    // One window is at the start, and the others cross 2 GiB and 4 GiB.
    let mut windows = Vec::new();
    for start in [0, FOUR_GIB / 2 - 4, FOUR_GIB - 4] {
        windows.push(bytes.slice(start..start + 8)?);
    }
    for (value, window) in (0..).zip(&windows) {
        a.fill(window, value)?;
        fixture.launch(&a, "mark", Grid::items(8), args![window])?;
    }
    for (value, window) in (0..).zip(&windows) {
        assert_eq!(a.read(window)?, [value + 1; 8]);
    }

    let too_long = fixture.launch(&a, "mark", Grid::items(8), args![&bytes]);
    expect_error(too_long, ErrorKind::InvalidArgument, &["2147483647"]);
    Ok(())
}

fn a_reservation_refuses_writes_of_other_threads(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;

    let reservation = x.reserve()?;
    a.fill(&x, 2)?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            expect_error(b.fill(&x, 3), ErrorKind::InvalidArgument, &["`x`"]);
            assert_eq!(b.read(&x).ok(), Some(vec![2]));
        });
    });

    drop(reservation);
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(b.fill(&x, 4).is_ok()));
    });
    assert_eq!(a.read(&x)?, [4]);
    Ok(())
}

fn host_values_can_be_imported(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let y = fixture.buffer("y", &[1, 1])?;
    let values: Arc<[u32]> = [2, 3].into();

    let gate = a.gate("drop the buffer first")?;
    fixture.blend(&a, &a.import_host("x", values.clone())?, &y)?;
    gate.open();
    assert_eq!(a.read(&y)?, [blended(2, 1), blended(3, 1)]);
    assert_eq!(Arc::strong_count(&values), 1);
    Ok(())
}
