//! Streams, events, markers, callbacks, futures and timers.

use std::sync::{Arc, Mutex, mpsc};
use std::thread::sleep;

use futures::FutureExt;
use futures::executor::block_on;
use septum_core::options::Timeout;
use septum_core::timers::Kind;
use septum_core::{ErrorKind, Marker, Result, Stream};

use crate::fixture::{A_MOMENT, Fixture, PATIENCE, eventually, refusal, stirred};

crate::tests! {
    commands_run_in_order, work_starts_without_a_waiter, a_wait_holds_a_stream_back, a_stream_waits_for_many_events,
    a_wait_is_for_the_record_that_it_saw, a_later_record_releases_no_earlier_waiter, an_empty_marker_is_complete,
    a_stream_is_busy_until_its_last_command_ends, sixty_four_streams_chain_on_one_thread, callbacks_run_in_stream_order,
    a_wait_can_time_out, a_stall_says_who_waits_for_what, futures_wake_and_may_be_dropped, two_events_give_a_time,
    timers_count_calls_and_bytes, timers_do_not_serialise_streams, serializing_finishes_each_command,
    a_native_stream_can_be_adopted,
}

fn commands_run_in_order(f: &Fixture) -> Result<()> {
    let ([a], x) = (f.streams()?, f.buffer("x", &[1; 70_000])?);
    (0..300).try_for_each(|salt| f.stir(&a, &x, salt))?;
    assert_eq!(a.read(&x)?, [(0..300).fold(1, stirred); 70_000]);
    Ok(())
}

fn work_starts_without_a_waiter(f: &Fixture) -> Result<()> {
    let ([a], x, (sender, receiver)) = (f.streams()?, f.buffer("x", &[1])?, mpsc::channel());
    f.stir(&a, &x, 2)?;
    a.call("send", move || Ok(_ = sender.send(())))?;
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(()));
    Ok(())
}

fn a_wait_holds_a_stream_back(f: &Fixture) -> Result<()> {
    let f = f.strict()?;
    let ([a, b], x, y) = (
        f.streams()?,
        f.buffer("x", &[5; 4])?,
        f.buffer("y", &[0; 4])?,
    );
    f.slow_copy(&a, &x, &y)?;
    b.wait(&a.record()?)?;
    f.stir(&b, &y, 1)?;
    assert_eq!(b.read(&y)?, [stirred(5, 1); 4]);
    Ok(())
}

fn a_stream_waits_for_many_events(f: &Fixture) -> Result<()> {
    let [a, b, c] = f.streams()?;
    let gates = [a.gate("first")?, b.gate("second")?];
    c.wait_all([a.record()?, b.record()?])?;
    let after = c.record()?;
    for gate in gates {
        sleep(A_MOMENT);
        assert!(!after.is_complete()?);
        gate.open();
    }
    after.synchronize_timeout(PATIENCE)
}

fn wait_for(stream: &Stream, marker: &Marker) -> Result<()> {
    stream.wait_all(marker.event())
}

fn a_wait_is_for_the_record_that_it_saw(f: &Fixture) -> Result<()> {
    let ([a, b], marker) = (f.streams()?, Marker::new());
    let gate = b.gate("block")?;
    marker.record(&a)?;
    wait_for(&b, &marker)?;
    marker.record(&b)?;
    assert!(!marker.is_complete()?);
    gate.open();
    f.device.synchronize_timeout(PATIENCE)?;
    assert!(marker.is_complete()?);
    Ok(())
}

fn a_later_record_releases_no_earlier_waiter(f: &Fixture) -> Result<()> {
    let ([slow, fast, waiter], marker) = (f.streams()?, Marker::new());
    let gate = slow.gate("slow")?;
    marker.record(&slow)?;
    wait_for(&waiter, &marker)?;
    let after = waiter.record()?;
    marker.record(&fast)?;
    marker.synchronize()?;
    sleep(A_MOMENT);
    assert!(!after.is_complete()?);
    gate.open();
    after.synchronize_timeout(PATIENCE)
}

fn an_empty_marker_is_complete(f: &Fixture) -> Result<()> {
    let ([a], marker) = (f.streams()?, Marker::new());
    assert!(marker.is_complete()? && a.is_idle()?);
    wait_for(&a, &marker)
        .and_then(|()| marker.synchronize())
        .and_then(|()| a.synchronize())
}

fn a_stream_is_busy_until_its_last_command_ends(f: &Fixture) -> Result<()> {
    let ([a], (started, has_started), (release, released)) =
        (f.streams()?, mpsc::channel(), mpsc::channel::<()>());
    a.call("last", move || Ok(_ = (started.send(()), released.recv())))?;
    assert_eq!(has_started.recv_timeout(PATIENCE), Ok(()));
    assert!(!a.is_idle()?);
    drop(release);
    eventually(|| a.is_idle())
}

fn sixty_four_streams_chain_on_one_thread(f: &Fixture) -> Result<()> {
    let f = f.strict()?.with(|options| options.threads = 1.into())?;
    let (x, streams) = (
        f.buffer("x", &[1; 100])?,
        (0..64)
            .map(|at| f.device.stream(&format!("{at}")))
            .collect::<Result<Vec<_>>>()?,
    );
    let gate = streams[0].gate("start")?;
    for (at, pair) in streams.windows(2).enumerate() {
        f.stir(&pair[0], &x, at as u32)?;
        pair[1].wait(&pair[0].record()?)?;
    }
    gate.open();
    assert_eq!(streams[63].read(&x)?, [(0..63).fold(1, stirred); 100]);
    Ok(())
}

fn callbacks_run_in_stream_order(f: &Fixture) -> Result<()> {
    let ([a], x, seen) = (
        f.streams()?,
        f.buffer("x", &[1])?,
        Arc::new(Mutex::new(Vec::new())),
    );
    let host = f.device.host_buffer::<u32>("host", 1)?;
    for salt in 0..3 {
        let seen = seen.clone();
        f.stir(&a, &x, salt)?;
        a.copy(&x, &host)?;
        a.call_with("double", &host, move |values| {
            seen.lock()
                .into_iter()
                .for_each(|mut seen| seen.push(values[0]));
            values[0] *= 2;
            Ok(())
        })?;
        a.copy(&host, &x)?;
    }
    assert_eq!(a.read(&x)?, [238_456]);
    assert!(seen.lock().is_ok_and(|seen| *seen == [31, 1923, 119_228]));
    Ok(())
}

fn a_wait_can_time_out(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    let (gate, event) = (a.gate("closed")?, a.record()?);
    for outcome in [
        event.synchronize_timeout(A_MOMENT),
        a.synchronize_timeout(A_MOMENT),
        f.device.synchronize_timeout(A_MOMENT),
    ] {
        refusal(outcome, ErrorKind::Timeout, &[]);
    }
    gate.open();
    event.synchronize_timeout(PATIENCE)
}

fn a_stall_says_who_waits_for_what(f: &Fixture) -> Result<()> {
    let f = f.with(|options| options.debug.stall_timeout = Timeout::After(A_MOMENT))?;
    let [a, b] = f.streams()?;
    let gate = a.gate("calibration")?;
    b.wait(&a.record()?)?;
    refusal(
        b.synchronize(),
        ErrorKind::Stalled,
        &["`b`", "`a`", "`calibration`"],
    );
    gate.open();
    b.synchronize_timeout(PATIENCE)
}

fn futures_wake_and_may_be_dropped(f: &Fixture) -> Result<()> {
    let ([a], x) = (f.streams()?, f.buffer("x", &[1])?);
    let gate = a.gate("closed")?;
    f.stir(&a, &x, 2)?;
    let (host, event) = (a.download(&x)?, a.record()?);
    assert!(event.completed().now_or_never().is_none());
    let all = futures::future::try_join3(event.completed(), a.completed(), f.device.completed());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            sleep(A_MOMENT);
            gate.open();
        });
        block_on(all)
    })?;
    assert_eq!(host.to_vec()?, [stirred(1, 2)]);
    Ok(())
}

fn two_events_give_a_time(f: &Fixture) -> Result<()> {
    let ([a], x) = (f.streams()?, f.buffer("x", &[1])?);
    let start = a.record()?;
    start.synchronize()?;
    a.call("sleep", || {
        sleep(A_MOMENT);
        Ok(())
    })?;
    f.stir(&a, &x, 1)?;
    let end = a.record()?;
    end.synchronize()?;
    let elapsed = end.elapsed_since(&start)?;
    assert!(
        elapsed >= A_MOMENT * 9 / 10 && elapsed < PATIENCE,
        "{elapsed:?}"
    );
    Ok(())
}

fn timers_count_calls_and_bytes(f: &Fixture) -> Result<()> {
    let ([a], x) = (f.streams()?, f.buffer("x", &[1; 1000])?);
    f.stir(&a, &x, 0)?;
    f.device.set_timers(true)?;
    let stage = f.device.time_stage("stage", &[&a])?;
    (0..3).try_for_each(|salt| f.stir(&a, &x, salt))?;
    drop((a.download(&x)?, stage, f.device.time_host("host")));
    let report = f.device.timer_report()?;
    let row = |name: &str| {
        report
            .rows()
            .iter()
            .find(|row| &*row.name == name)
            .map(|row| (row.calls, row.size_bytes))
    };
    assert_eq!(
        ["conformance.stir", "copy to host", "stage", "host"].map(row),
        [(3, 0), (1, 4000), (1, 0), (1, 0)].map(Some)
    );
    let kernels: Vec<_> = report
        .intervals()
        .iter()
        .filter(|interval| interval.kind == Kind::Kernel)
        .collect();
    assert!(
        kernels.is_sorted_by_key(|interval| interval.start)
            && kernels.iter().all(|one| one.stream.as_deref() == Some("a"))
    );
    Ok(())
}

fn timers_do_not_serialise_streams(f: &Fixture) -> Result<()> {
    let ([a, b], x, y) = (f.streams()?, f.buffer("x", &[1])?, f.buffer("y", &[1])?);
    f.device.set_timers(true)?;
    let gate = a.gate("closed")?;
    f.stir(&a, &x, 1)?;
    f.stir(&b, &y, 1)?;
    b.synchronize_timeout(PATIENCE)?;
    gate.open();
    assert_eq!(
        f.device
            .timer_report()?
            .rows()
            .iter()
            .map(|row| row.calls)
            .sum::<u64>(),
        2
    );
    Ok(())
}

fn serializing_finishes_each_command(f: &Fixture) -> Result<()> {
    let f = f.with(|options| options.debug.serialize = true)?;
    let ([a], x, y) = (f.streams()?, f.buffer("x", &[9])?, f.buffer("y", &[0])?);
    f.slow_copy(&a, &x, &y)?;
    assert!(a.is_idle()?);
    let gate = a.gate("closed")?;
    a.fill(&x, 4)?;
    gate.open();
    assert_eq!(a.read(&x)?, [4]);
    refusal(
        f.refuse(&a, &y, 9),
        ErrorKind::Failed,
        &["conformance.refuse"],
    );
    Ok(())
}

fn a_native_stream_can_be_adopted(f: &Fixture) -> Result<()> {
    let ([a], x) = (f.streams()?, f.buffer("x", &[1])?);
    // SAFETY: `a` outlives the stream that adopts its handle, and nothing is queued behind septum's back.
    let adopted = unsafe {
        let mut lent = None;
        a.external("nothing", &[], septum_core::args![&x], |handle| {
            lent = Some(handle)
        })?;
        assert_eq!(lent, a.native());
        f.device.adopt_stream("adopted", lent.unwrap_or_default())?
    };
    f.stir(&a, &x, 2)?;
    f.stir(&adopted, &x, 3)?;
    assert_eq!(adopted.read(&x)?, [stirred(stirred(1, 2), 3)]);
    drop(adopted);
    f.stir(&a, &x, 4).and_then(|()| a.synchronize())
}
