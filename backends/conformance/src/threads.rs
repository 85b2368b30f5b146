//! One device under many host threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use septum_core::{ErrorKind, Result, bail};

use crate::case::test_cases;
use crate::fixture::{Fixture, expect_error, stirred};

test_cases! {
    chains_on_many_threads_share_a_device,
    handles_move_between_threads,
    threads_share_a_stream,
    an_outer_loop_shares_one_thread_with_its_kernels,
    an_outer_loop_keeps_to_the_thread_budget_and_reports_errors,
    an_outer_loop_may_run_in_a_callback,
}

/// Waits for a thread, and passes on its panic.
fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| join(scope.spawn(work)))
}

/// Calls `work` with each value at the same time, on a thread of its own.
fn in_parallel(
    values: impl Iterator<Item = u32>,
    work: impl Fn(u32) -> Result<()> + Sync,
) -> Result<()> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = values
            .map(|value| scope.spawn(move || work(value)))
            .collect();
        for thread in threads {
            join(thread)?;
        }
        Ok(())
    })
}

/// Two streams and an event, with a result that depends on `seed`.
fn chain(fixture: &Fixture, seed: u32) -> Result<()> {
    let [a, b] = fixture.streams()?;
    for round in 0..10 {
        let x = a.upload("x", &[seed; 40_000])?;
        fixture.stir(&a, &x, round)?;
        b.wait(&a.record()?)?;
        fixture.stir(&b, &x, seed)?;

        let expected = stirred(stirred(seed, round), seed);
        assert!(b.read(&x)? == [expected; 40_000]);
    }
    Ok(())
}

fn chains_on_many_threads_share_a_device(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.strict()?;
    let before = fixture.device.compile_stats();

    in_parallel(0..8, |seed| chain(&Fixture::new(&fixture.device)?, seed))?;

    // Each thread found the kernels loaded.
    let after = fixture.device.compile_stats();
    assert_eq!(after.compiled, before.compiled);
    assert_eq!(after.cache_hits, before.cache_hits);
    Ok(())
}

fn handles_move_between_threads(fixture: &Fixture) -> Result<()> {
    let fixture = on_another_thread(|| fixture.reopen(|_| {}))?;
    let [a] = on_another_thread(|| fixture.streams())?;
    let x = on_another_thread(|| fixture.buffer("x", &[1]))?;

    on_another_thread(|| fixture.stir(&a, &x, 2))?;
    on_another_thread(move || drop(fixture));
    let host = on_another_thread(|| a.download(&x))?;
    let event = on_another_thread(|| a.record())?;
    on_another_thread(move || {
        drop(a);
        drop(x);
    });

    on_another_thread(move || event.synchronize())?;
    assert_eq!(on_another_thread(move || host.to_vec())?, [stirred(1, 2)]);
    Ok(())
}

fn an_outer_loop_shares_one_thread_with_its_kernels(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.reopen(|options| options.threads = 1.into())?;
    let done = AtomicUsize::new(0);

    fixture.device.for_each(3, |outer| {
        fixture.device.for_each(2, |inner| {
            chain(&fixture, (2 * outer + inner) as u32)?;
            done.fetch_add(1, SeqCst);
            Ok(())
        })
    })?;
    assert_eq!(done.into_inner(), 6);
    Ok(())
}

fn an_outer_loop_keeps_to_the_thread_budget_and_reports_errors(fixture: &Fixture) -> Result<()> {
    let running = AtomicUsize::new(0);
    let peak = AtomicUsize::new(0);

    fixture.device.for_each(40, |_| {
        let now_running = running.fetch_add(1, SeqCst) + 1;
        peak.fetch_max(now_running, SeqCst);
        thread::sleep(Duration::from_millis(1));
        running.fetch_sub(1, SeqCst);
        Ok(())
    })?;
    assert!((1..=fixture.device.threads()).contains(&peak.into_inner()));

    let result = fixture.device.for_each(40, |sector| {
        if sector == 17 {
            bail!(InvalidInput, "sector {sector}");
        }
        Ok(())
    });
    expect_error(result, ErrorKind::InvalidInput, &["sector 17"]);
    Ok(())
}

fn an_outer_loop_may_run_in_a_callback(fixture: &Fixture) -> Result<()> {
    let fixture = fixture.reopen(|options| options.threads = 1.into())?;
    let [a] = fixture.streams()?;
    let device = fixture.device.clone();

    a.call("loop", move || {
        let sum = AtomicUsize::new(0);
        device.for_each(5, |index| {
            sum.fetch_add(index, SeqCst);
            Ok(())
        })?;
        assert_eq!(sum.into_inner(), 10);
        Ok(())
    })?;
    a.synchronize()
}

/// Each thread's wait must cover its own commands, whatever the others are submitting.
fn threads_share_a_stream(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;

    in_parallel(1..=4, |salt| {
        let x = fixture.buffer("x", &[salt])?;
        let mut expected = salt;
        for _ in 0..200 {
            fixture.stir(&a, &x, salt)?;
            expected = stirred(expected, salt);
            assert_eq!(a.read(&x)?, [expected]);
        }
        Ok(())
    })
}
