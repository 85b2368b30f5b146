//! Commands that are recorded once and replayed.

use std::time::Duration;

use septum_core::{ErrorKind, Graph, Grid, Result, Stream, args};

use crate::case::test_cases;
use crate::fixture::{Fixture, blended, expect_error, stirred};

test_cases! {
    a_graph_of_two_streams_replays_with_new_data,
    a_replay_is_ordered_like_any_command,
    failures_pass_into_and_out_of_a_replay,
    a_graph_works_again_after_a_failure,
    a_graph_may_have_thousands_of_kernels_that_can_fail,
    host_code_cannot_be_recorded,
    graphs_are_recorded_while_another_thread_waits_for_the_context,
}

fn replay(stream: &Stream, graph: &Graph) -> Result<()> {
    // SAFETY: the suite's kernels stay inside their spans whatever those hold.
    unsafe { stream.replay(graph) }
}

fn a_graph_of_two_streams_replays_with_new_data(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.strict()?;
    let [a, b] = fixture.streams()?;
    let host = fixture.device.host_buffer_from("host", &[0_u32; 4])?;

    let graph = fixture.device.record_graph(&[&a, &b], || {
        let x = a.alloc::<u32>("x", 4)?;
        let y = a.alloc("y", 4)?;
        let z = b.alloc::<u32>("z", 4)?;
        a.copy(&host, &x)?;
        fixture.slow_copy(&a, &x, &y)?;
        // This makes `z` 1, 2, 1, 2.
        b.fill(&z.cast()?, 2_u64 << 32 | 1)?;
        fixture.stir(&b, &z, 3)?;
        b.wait(&a.record()?)?;
        fixture.blend(&b, &y, &z)?;
        b.copy(&z, &host)
    })?;
    for round in [10, 20, 30] {
        fixture.device.synchronize()?;
        fixture.device.set_timers(round == 30)?;
        host.write()?.fill(round);
        // If the graph did not hold its buffers, these would take their place.
        let others = (0..8)
            .map(|_| a.upload("other", &[9_u32; 4]))
            .collect::<Result<Vec<_>>>()?;

        replay(&a, &graph)?;
        a.synchronize()?;

        let expected = [1, 2, 1, 2].map(|start| blended(round, stirred(start, 3)));
        assert_eq!(host.to_vec()?, expected);
        for other in &others {
            assert_eq!(a.read(other)?, [9; 4]);
        }
    }
    Ok(())
}

fn a_replay_is_ordered_like_any_command(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let y = fixture.buffer("y", &[0])?;
    let z = fixture.buffer("z", &[0])?;
    let graph = fixture
        .device
        .record_graph(&[&a], || fixture.slow_copy(&a, &y, &z))?;

    fixture.slow_copy(&b, &x, &y)?;
    replay(&a, &graph)?;
    drop(graph);
    b.fill(&y, 5)?;
    assert_eq!(b.read(&z)?, [1]);
    Ok(())
}

fn failures_pass_into_and_out_of_a_replay(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let trace = fixture.buffer("trace", &[0])?;
    let checking = fixture
        .device
        .record_graph(&[&a], || fixture.refuse(&a, &x, 9))?;
    let tracing = fixture.device.record_graph(&[&a], || {
        fixture.launch(&a, "leave_trace", Grid::items(1), args![&trace])
    })?;

    for value in [1, 9] {
        let gate = a.gate("queue all first")?;
        a.fill(&x, value)?;
        replay(&a, &checking)?;
        replay(&a, &tracing)?;
        gate.open();

        assert_eq!(a.take_error()?.is_some(), value == 9);
        // The trace stays as the first round left it: in the second, the kernel must be skipped.
        assert_eq!(a.read(&trace)?, [2]);
    }
    Ok(())
}

fn a_graph_works_again_after_a_failure(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1, 1])?;
    let y = fixture.buffer("y", &[0, 0])?;
    let graph = fixture.device.record_chain(&a, || {
        let temporary = a.alloc::<u32>("temporary", 2)?;
        fixture.refuse(&a, &x, 9)?;
        a.copy(&x, &temporary)?;
        fixture.stir(&a, &temporary, 2)?;
        a.copy(&temporary, &y)
    })?;

    for value in [3, 9, 4, 9, 9, 5] {
        a.write(&x, &[1, value])?;
        replay(&a, &graph)?;
        match a.take_error()? {
            Some(error) => {
                assert_eq!(value, 9, "{error}");
                let cause = error.cause().expect("a failure has a cause");
                assert_eq!(cause.command, "conformance.refuse");
                assert_eq!(cause.index, Some(1));
            }
            None => {
                assert_ne!(value, 9);
                assert_eq!(a.read(&y)?, [stirred(1, 2), stirred(value, 2)]);
            }
        }
    }
    Ok(())
}

fn a_graph_may_have_thousands_of_kernels_that_can_fail(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let graph = fixture.device.record_graph(&[&a], || {
        (0..2500).try_for_each(|_| fixture.refuse(&a, &x, 9))?;
        fixture.refuse(&a, &x, 5)
    })?;

    for value in [1, 5, 2] {
        a.fill(&x, value)?;
        replay(&a, &graph)?;
        assert_eq!(a.take_error()?.is_some(), value == 5);
    }
    Ok(())
}

fn host_code_cannot_be_recorded(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let device = &fixture.device;

    let with_callback = device.record_graph(&[&a], || a.call("once", || Ok(())));
    expect_error(with_callback, ErrorKind::Unsupported, &["`once`"]);

    let nested = device.record_graph(&[&a], || device.record_graph(&[&a], || Ok(())).map(drop));
    expect_error(nested, ErrorKind::InvalidArgument, &[]);

    // The stream can still record.
    let empty = device.record_graph(&[&a], || Ok(()))?;
    replay(&a, &empty)
}

fn graphs_are_recorded_while_another_thread_waits_for_the_context(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[0])?;
    let device = &fixture.device;
    let record_and_replay = |value: u32| -> Result<()> {
        let graph = device.record_graph(&[&a], || (0..50).try_for_each(|_| a.fill(&x, value)))?;
        a.fill(&x, 0)?;
        replay(&a, &graph)?;
        assert_eq!(a.read(&x)?, [value]);
        Ok(())
    };

    std::thread::scope(|scope| {
        let recorder = scope.spawn(|| (1..=20).try_for_each(record_and_replay));
        while !recorder.is_finished() {
            device.synchronize_context()?;
            std::thread::sleep(Duration::from_micros(100));
        }
        recorder.join().expect("a replay gave a wrong value")
    })
}
