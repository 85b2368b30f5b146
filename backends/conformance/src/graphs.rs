//! Commands that are recorded once and replayed.

use septum_core::{ErrorKind, Graph, Grid, Result, Stream, args};

use crate::fixture::{Fixture, refusal, stirred};

crate::tests! {
    a_graph_of_two_streams_replays_with_new_data, a_replay_is_ordered_like_any_command, failures_pass_into_and_out_of_a_replay,
    host_code_cannot_be_recorded,
}

fn replay(stream: &Stream, graph: &Graph) -> Result<()> {
    // SAFETY: the suite's kernels stay inside their spans whatever those hold.
    unsafe { stream.replay(graph) }
}

fn a_graph_of_two_streams_replays_with_new_data(f: &Fixture) -> Result<()> {
    let f = f.strict()?;
    let ([a, b], host) = (
        f.streams()?,
        f.device.host_buffer_from("host", &[0_u32; 4])?,
    );
    let graph = f.device.record_graph(&[&a, &b], || {
        let (x, y, z) = (
            a.alloc::<u32>("x", 4)?,
            a.alloc("y", 4)?,
            b.alloc::<u32>("z", 4)?,
        );
        a.copy(&host, &x)?;
        f.slow_copy(&a, &x, &y)?;
        b.fill(&z.cast()?, 2_u64 << 32 | 1)?;
        f.stir(&b, &z, 3)?;
        b.wait(&a.record()?)?;
        f.blend(&b, &y, &z)?;
        b.copy(&z, &host)
    })?;
    for round in [10, 20, 30] {
        f.device.synchronize()?;
        f.device.set_timers(round == 30)?;
        host.write()?.fill(round);
        // If the graph did not hold its buffers, these would take their place.
        let others = (0..8)
            .map(|_| a.upload("other", &[9_u32; 4]))
            .collect::<Result<Vec<_>>>()?;
        replay(&a, &graph)?;
        a.synchronize()?;
        assert_eq!(
            host.to_vec()?,
            [1, 2, 1, 2].map(|start| 7 * stirred(start, 3) + round)
        );
        others
            .iter()
            .try_for_each(|other| a.read(other).map(|values| assert_eq!(values, [9; 4])))?;
    }
    Ok(())
}

fn a_replay_is_ordered_like_any_command(f: &Fixture) -> Result<()> {
    let ([a, b], x, y, z) = (
        f.streams()?,
        f.buffer("x", &[1])?,
        f.buffer("y", &[0])?,
        f.buffer("z", &[0])?,
    );
    let graph = f.device.record_graph(&[&a], || f.slow_copy(&a, &y, &z))?;
    f.slow_copy(&b, &x, &y)?;
    replay(&a, &graph)?;
    drop(graph);
    b.fill(&y, 5)?;
    assert_eq!(b.read(&z)?, [1]);
    Ok(())
}

fn failures_pass_into_and_out_of_a_replay(f: &Fixture) -> Result<()> {
    let ([a], x, trace) = (f.streams()?, f.buffer("x", &[1])?, f.buffer("trace", &[0])?);
    let checking = f.device.record_graph(&[&a], || f.refuse(&a, &x, 9))?;
    let tracing = f.device.record_graph(&[&a], || {
        f.launch(&a, "leave_trace", Grid::items(1), args![&trace])
    })?;
    for value in [1, 9] {
        let gate = a.gate("queue all first")?;
        a.fill(&x, value)?;
        replay(&a, &checking).and_then(|()| replay(&a, &tracing))?;
        gate.open();
        assert_eq!(
            (a.take_error()?.is_some(), a.read(&trace)?),
            (value == 9, vec![2])
        );
    }
    Ok(())
}

fn host_code_cannot_be_recorded(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    refusal(
        f.device.record_graph(&[&a], || a.call("once", || Ok(()))),
        ErrorKind::Unsupported,
        &["`once`"],
    );
    refusal(
        f.device
            .record_graph(&[&a], || f.device.record_graph(&[&a], || Ok(())).map(drop)),
        ErrorKind::InvalidArgument,
        &[],
    );
    replay(&a, &f.device.record_graph(&[&a], || Ok(()))?)
}
