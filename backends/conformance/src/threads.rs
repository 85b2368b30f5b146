//! One device under many host threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use septum_core::{ErrorKind, Result, bail};

use crate::fixture::{Fixture, refusal, stirred};

crate::tests! {
    chains_on_many_threads_share_a_device, handles_move_between_threads, threads_share_a_stream,
    an_outer_loop_shares_one_thread_with_its_kernels,
    an_outer_loop_keeps_to_the_thread_budget_and_reports_errors,
}

fn joined<T>(outcome: thread::Result<T>) -> T {
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Two streams and an event, with a result that depends on `seed`.
fn chain(f: &Fixture, seed: u32) -> Result<()> {
    let [a, b] = f.streams()?;
    for round in 0..10 {
        let x = a.upload("x", &[seed; 40_000])?;
        f.stir(&a, &x, round)?;
        b.wait(&a.record()?)?;
        f.stir(&b, &x, seed)?;
        assert!(b.read(&x)? == [stirred(stirred(seed, round), seed); 40_000]);
    }
    Ok(())
}

fn chains_on_many_threads_share_a_device(f: &Fixture) -> Result<()> {
    let f = &f.strict()?;
    let loaded = f.device.compile_stats();
    thread::scope(|scope| {
        let chains: Vec<_> = (0..8)
            .map(|seed| scope.spawn(move || chain(&Fixture::new(&f.device)?, seed)))
            .collect();
        chains
            .into_iter()
            .try_for_each(|chain| joined(chain.join()))
    })?;
    assert_eq!(
        (
            f.device.compile_stats().compiled,
            f.device.compile_stats().cache_hits
        ),
        (loaded.compiled, loaded.cache_hits)
    );
    Ok(())
}

fn handles_move_between_threads(f: &Fixture) -> Result<()> {
    fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        thread::scope(|scope| joined(scope.spawn(work).join()))
    }
    let f = elsewhere(|| f.with(|_| {}))?;
    let ([a], x) = (
        elsewhere(|| f.streams())?,
        elsewhere(|| f.buffer("x", &[1]))?,
    );
    elsewhere(|| f.stir(&a, &x, 2))?;
    elsewhere(move || drop(f));
    let (host, event) = elsewhere(move || a.download(&x).and_then(|host| Ok((host, a.record()?))))?;
    elsewhere(move || event.synchronize())?;
    assert_eq!(elsewhere(move || host.to_vec())?, [stirred(1, 2)]);
    Ok(())
}

fn an_outer_loop_shares_one_thread_with_its_kernels(f: &Fixture) -> Result<()> {
    let (f, done) = (
        f.with(|options| options.threads = 1.into())?,
        AtomicUsize::new(0),
    );
    f.device.for_each(3, |outer| {
        f.device.for_each(2, |inner| {
            chain(&f, (2 * outer + inner) as u32).map(|()| _ = done.fetch_add(1, SeqCst))
        })
    })?;
    assert_eq!(done.into_inner(), 6);
    Ok(())
}

fn an_outer_loop_keeps_to_the_thread_budget_and_reports_errors(f: &Fixture) -> Result<()> {
    let (running, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
    f.device.for_each(40, |_| {
        most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(std::time::Duration::from_millis(1));
        running.fetch_sub(1, SeqCst);
        Ok(())
    })?;
    assert!((1..=f.device.threads()).contains(&most.into_inner()));
    let outcome = f.device.for_each(40, |sector| {
        if sector == 17 {
            bail!(InvalidInput, "sector {sector}")
        } else {
            Ok(())
        }
    });
    refusal(outcome, ErrorKind::InvalidInput, &["sector 17"]);
    Ok(())
}

/// Each thread's wait must cover its own commands, whatever the others are submitting.
fn threads_share_a_stream(f: &Fixture) -> Result<()> {
    let [a] = f.streams()?;
    let work = |salt: u32| {
        let (x, mut expected) = (f.buffer("x", &[salt])?, salt);
        for _ in 0..200 {
            f.stir(&a, &x, salt)?;
            expected = stirred(expected, salt);
            assert_eq!(a.read(&x)?, [expected]);
        }
        Ok(())
    };
    thread::scope(|scope| {
        [1, 2, 3, 4]
            .map(|salt| scope.spawn(move || work(salt)))
            .into_iter()
            .try_for_each(|thread| joined(thread.join()))
    })
}
