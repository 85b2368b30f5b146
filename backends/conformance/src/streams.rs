//! Streams, events, markers, callbacks, futures and timers.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::thread::sleep;

use futures::FutureExt;
use futures::executor::block_on;
use parking_lot::Mutex;
use septum_core::options::Timeout;
use septum_core::timers::Kind;
use septum_core::{ErrorKind, Marker, Result, args};

use crate::case::test_cases;
use crate::fixture::{
    Fixture, LONG_TIMEOUT, SHORT_WAIT, expect_error, expect_kernel_failure, poll_until, stirred,
};

test_cases! {
    commands_run_in_order,
    work_starts_without_a_waiter,
    a_wait_holds_a_stream_back,
    a_stream_waits_for_many_events,
    a_wait_is_for_the_record_that_it_saw,
    a_later_record_releases_no_earlier_waiter,
    an_empty_marker_is_complete,
    a_stream_is_busy_until_its_last_command_ends,
    sixty_four_streams_chain_on_one_thread,
    callbacks_run_in_stream_order,
    a_wait_can_time_out,
    a_stall_says_who_waits_for_what,
    futures_wake_and_may_be_dropped,
    two_events_give_a_time,
    timers_count_calls_and_bytes,
    timers_do_not_serialise_streams,
    serializing_finishes_each_command,
    a_native_stream_can_be_adopted: NativeStreams,
    a_panic_in_external_work_leaves_the_device_usable: NativeStreams,
}

fn commands_run_in_order(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1; 70_000])?;

    for salt in 0..300 {
        fixture.stir(&a, &x, salt)?;
    }

    assert_eq!(a.read(&x)?, [(0..300).fold(1, stirred); 70_000]);
    Ok(())
}

fn work_starts_without_a_waiter(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let (sender, receiver) = mpsc::channel();

    fixture.stir(&a, &x, 2)?;
    a.call("send", move || {
        let _ = sender.send(());
        Ok(())
    })?;
    assert_eq!(receiver.recv_timeout(LONG_TIMEOUT), Ok(()));
    Ok(())
}

fn a_wait_holds_a_stream_back(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.strict()?;
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[5; 4])?;
    let y = fixture.buffer("y", &[0; 4])?;

    fixture.slow_copy(&a, &x, &y)?;
    b.wait(&a.record()?)?;
    fixture.stir(&b, &y, 1)?;
    assert_eq!(b.read(&y)?, [stirred(5, 1); 4]);
    Ok(())
}

fn a_stream_waits_for_many_events(fixture: &Fixture) -> Result<()> {
    let [a, b, c] = fixture.streams()?;

    let gates = [a.gate("first")?, b.gate("second")?];
    c.wait_all([a.record()?, b.record()?])?;
    let after = c.record()?;
    for gate in gates {
        sleep(SHORT_WAIT);
        assert!(!after.is_complete()?);
        gate.open();
    }
    after.synchronize_timeout(LONG_TIMEOUT)
}

fn a_wait_is_for_the_record_that_it_saw(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let marker = Marker::new();

    let gate = b.gate("block")?;
    marker.record(&a)?;
    b.wait_all(marker.event())?;
    // If the wait were for this record, `b` would wait for itself.
    marker.record(&b)?;
    assert!(!marker.is_complete()?);

    gate.open();
    fixture.device.synchronize_timeout(LONG_TIMEOUT)?;
    assert!(marker.is_complete()?);
    Ok(())
}

fn a_later_record_releases_no_earlier_waiter(fixture: &Fixture) -> Result<()> {
    let [slow, fast, waiter] = fixture.streams()?;
    let marker = Marker::new();

    let gate = slow.gate("slow")?;
    marker.record(&slow)?;
    waiter.wait_all(marker.event())?;
    let after = waiter.record()?;

    marker.record(&fast)?;
    marker.synchronize()?;
    sleep(SHORT_WAIT);
    assert!(!after.is_complete()?);

    gate.open();
    after.synchronize_timeout(LONG_TIMEOUT)
}

fn an_empty_marker_is_complete(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let marker = Marker::new();

    assert!(marker.is_complete()?);
    assert!(a.is_idle()?);

    a.wait_all(marker.event())?;
    marker.synchronize()?;
    a.synchronize()
}

fn a_stream_is_busy_until_its_last_command_ends(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let (started, has_started) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();

    a.call("last", move || {
        let _ = started.send(());
        // This blocks until `release` is dropped.
        let _ = released.recv();
        Ok(())
    })?;
    assert_eq!(has_started.recv_timeout(LONG_TIMEOUT), Ok(()));
    assert!(!a.is_idle()?);

    drop(release);
    poll_until(|| a.is_idle())
}

fn sixty_four_streams_chain_on_one_thread(fixture: &Fixture) -> Result<()> {
    let fixture = fixture
        .strict()?
        .reopen(|options| options.threads = 1.into())?;
    let x = fixture.buffer("x", &[1; 100])?;
    let streams = (0..64)
        .map(|index| fixture.device.stream(&format!("{index}")))
        .collect::<Result<Vec<_>>>()?;

    let gate = streams[0].gate("start")?;
    for (salt, pair) in (0..).zip(streams.windows(2)) {
        fixture.stir(&pair[0], &x, salt)?;
        pair[1].wait(&pair[0].record()?)?;
    }
    gate.open();
    assert_eq!(streams[63].read(&x)?, [(0..63).fold(1, stirred); 100]);
    Ok(())
}

fn callbacks_run_in_stream_order(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let host = fixture.device.host_buffer::<u32>("host", 1)?;

    for salt in 0..3 {
        let seen = seen.clone();
        fixture.stir(&a, &x, salt)?;
        a.copy(&x, &host)?;
        a.call_with("double", &host, move |values| {
            seen.lock().push(values[0]);
            values[0] *= 2;
            Ok(())
        })?;
        a.copy(&host, &x)?;
    }

    assert_eq!(a.read(&x)?, [238_456]);
    assert_eq!(*seen.lock(), [31, 1923, 119_228]);
    Ok(())
}

fn a_wait_can_time_out(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;

    let gate = a.gate("closed")?;
    let event = a.record()?;
    for result in [
        event.synchronize_timeout(SHORT_WAIT),
        a.synchronize_timeout(SHORT_WAIT),
        fixture.device.synchronize_timeout(SHORT_WAIT),
    ] {
        expect_error(result, ErrorKind::Timeout, &[]);
    }
    gate.open();
    event.synchronize_timeout(LONG_TIMEOUT)
}

fn a_stall_says_who_waits_for_what(fixture: &Fixture) -> Result<()> {
    let fixture =
        fixture.reopen(|options| options.debug.stall_timeout = Timeout::After(SHORT_WAIT))?;
    let [a, b] = fixture.streams()?;

    let gate = a.gate("calibration")?;
    b.wait(&a.record()?)?;
    expect_error(
        b.synchronize(),
        ErrorKind::Stalled,
        &["`b`", "`a`", "`calibration`"],
    );

    gate.open();
    b.synchronize_timeout(LONG_TIMEOUT)
}

fn futures_wake_and_may_be_dropped(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;

    let gate = a.gate("closed")?;
    fixture.stir(&a, &x, 2)?;
    let host = a.download(&x)?;
    let event = a.record()?;
    // This polls a future once, and drops it.
    assert!(event.completed().now_or_never().is_none());

    let all =
        futures::future::try_join3(event.completed(), a.completed(), fixture.device.completed());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            sleep(SHORT_WAIT);
            gate.open();
        });
        block_on(all)
    })?;
    assert_eq!(host.to_vec()?, [stirred(1, 2)]);
    Ok(())
}

fn two_events_give_a_time(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let start = a.record()?;

    start.synchronize()?;
    a.call("sleep", || {
        sleep(SHORT_WAIT);
        Ok(())
    })?;
    fixture.stir(&a, &x, 1)?;
    let end = a.record()?;
    end.synchronize()?;
    let elapsed = end.elapsed_since(&start)?;
    assert!(elapsed >= SHORT_WAIT * 9 / 10, "{elapsed:?}");
    assert!(elapsed < LONG_TIMEOUT, "{elapsed:?}");
    Ok(())
}

fn timers_count_calls_and_bytes(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1; 1000])?;

    // The timers are still off, so this launch does not count.
    fixture.stir(&a, &x, 0)?;

    fixture.device.set_timers(true)?;
    let stage = fixture.device.time_stage("stage", &[&a])?;
    for salt in 0..3 {
        fixture.stir(&a, &x, salt)?;
    }

    let download = a.download(&x)?;
    let host_timer = fixture.device.time_host("host");
    drop(download);
    drop(stage);
    drop(host_timer);

    let report = fixture.device.timer_report()?;
    let calls_and_bytes = |name: &str| {
        let row = report.rows().iter().find(|row| &*row.name == name)?;
        Some((row.calls, row.size_bytes))
    };
    // Each launch reads the 4,000 bytes, and writes them.
    assert_eq!(calls_and_bytes("conformance.stir"), Some((3, 24_000)));
    assert_eq!(calls_and_bytes("copy to host"), Some((1, 4000)));
    assert_eq!(calls_and_bytes("stage"), Some((1, 0)));
    assert_eq!(calls_and_bytes("host"), Some((1, 0)));

    let kernels: Vec<_> = report
        .intervals()
        .iter()
        .filter(|interval| interval.kind == Kind::Kernel)
        .collect();
    assert!(kernels.is_sorted_by_key(|interval| interval.start));

    for interval in kernels {
        assert_eq!(interval.stream.as_deref(), Some("a"));
    }
    Ok(())
}

fn timers_do_not_serialise_streams(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;
    let y = fixture.buffer("y", &[1])?;

    fixture.device.set_timers(true)?;
    let gate = a.gate("closed")?;
    fixture.stir(&a, &x, 1)?;
    fixture.stir(&b, &y, 1)?;
    b.synchronize_timeout(LONG_TIMEOUT)?;
    gate.open();

    let report = fixture.device.timer_report()?;
    let calls: u64 = report.rows().iter().map(|row| row.calls).sum();
    assert_eq!(calls, 2);
    Ok(())
}

fn serializing_finishes_each_command(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.reopen(|options| options.debug.serialize = true)?;
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[9])?;
    let y = fixture.buffer("y", &[0])?;

    fixture.slow_copy(&a, &x, &y)?;
    assert!(a.is_idle()?);

    let gate = a.gate("closed")?;
    a.fill(&x, 4)?;
    gate.open();
    assert_eq!(a.read(&x)?, [4]);
    expect_kernel_failure(fixture.refuse(&a, &y, 9));
    Ok(())
}

fn a_native_stream_can_be_adopted(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;

    // SAFETY: `a` outlives the stream that adopts its handle, and nothing is queued on the handle
    // except through septum.
    let adopted = unsafe {
        let mut lent = None;
        a.external("nothing", &[], args![&x], |handle| lent = Some(handle))?;
        assert_eq!(lent, a.native());
        fixture
            .device
            .adopt_stream("adopted", lent.unwrap_or_default())?
    };
    fixture.stir(&a, &x, 2)?;
    fixture.stir(&adopted, &x, 3)?;
    assert_eq!(adopted.read(&x)?, [stirred(stirred(1, 2), 3)]);

    // Dropping it must leave the native stream open.
    drop(adopted);
    fixture.stir(&a, &x, 4)?;
    a.synchronize()
}

fn a_panic_in_external_work_leaves_the_device_usable(fixture: &Fixture) -> Result<()> {
    let [a, b] = fixture.streams()?;
    let x = fixture.buffer("x", &[1])?;

    // This unwinds as a panic does, without the hook's message in the log.
    let crash = |_| panic::resume_unwind(Box::new("out of luck"));
    // SAFETY: nothing is queued.
    let external = AssertUnwindSafe(|| unsafe { a.external("crash", &[], &[], crash) });
    if let Ok(outcome) = panic::catch_unwind(external) {
        outcome?;
        panic!("the work was not called");
    }

    fixture.stir(&b, &x, 2)?;
    a.take_error()?;
    fixture.stir(&a, &x, 3)?;
    assert_eq!(a.read(&x)?, [stirred(stirred(1, 2), 3)]);
    Ok(())
}
