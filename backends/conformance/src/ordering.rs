//! Conflicts between streams: `auto` orders them, and `strict` refuses them.

use septum_core::{ErrorKind, Result};

use crate::fixture::{Fixture, PATIENCE, refusal, stirred};

crate::tests! {
    auto_orders_each_kind_of_conflict, strict_names_both_commands_and_the_buffer, strict_ignores_how_timing_fell,
    strict_follows_chains_of_waits, disjoint_slices_and_readers_run_side_by_side, empty_commands_keep_the_order,
}

fn auto_orders_each_kind_of_conflict(f: &Fixture) -> Result<()> {
    let ([a, b], x, y) = (
        f.streams()?,
        f.buffer("x", &[5; 4])?,
        f.buffer("y", &[0; 4])?,
    );
    f.slow_copy(&a, &x, &y)?;
    assert_eq!(b.read(&y)?, [5; 4], "a read overtook a write");
    a.fill(&x, 6)?;
    f.slow_copy(&a, &x, &y)?;
    b.fill(&x, 7)?;
    assert_eq!(a.read(&y)?, [6; 4], "a write overtook a read");
    f.slow_copy(&a, &x, &y)?;
    b.fill(&y.slice(1..3)?, 8)?;
    assert_eq!(a.read(&y)?, [7, 8, 8, 7], "a write overtook a write");
    Ok(())
}

fn strict_names_both_commands_and_the_buffer(f: &Fixture) -> Result<()> {
    let f = f.strict()?;
    let ([a, b], x, y) = (
        f.streams()?,
        f.buffer("hits", &[1; 4])?,
        f.buffer("y", &[0; 4])?,
    );
    f.stir(&a, &x, 1)?;
    refusal(
        f.blend(&b, &x, &y),
        ErrorKind::MissingOrder,
        &[
            "conformance.stir",
            "conformance.blend",
            "`hits`",
            "`a`",
            "`b`",
        ],
    );
    b.wait(&a.record()?)?;
    f.blend(&b, &x, &y)?;
    assert_eq!(b.read(&y)?, [stirred(1, 1); 4]);
    Ok(())
}

fn strict_ignores_how_timing_fell(f: &Fixture) -> Result<()> {
    let f = f.strict()?;
    let ([a, b], x, (sender, receiver)) = (
        f.streams()?,
        f.buffer("x", &[1])?,
        std::sync::mpsc::channel(),
    );
    f.stir(&a, &x, 1)?;
    a.call("tell", move || Ok(_ = sender.send(())))?;
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(()));
    refusal(f.stir(&b, &x, 2), ErrorKind::MissingOrder, &[]);
    a.synchronize()?;
    f.stir(&b, &x, 2)
}

fn strict_follows_chains_of_waits(f: &Fixture) -> Result<()> {
    let f = f.strict()?;
    let ([a, b, c], x, y) = (f.streams()?, f.buffer("x", &[3])?, f.buffer("y", &[0])?);
    let too_early = a.record()?;
    f.slow_copy(&a, &x, &y)?;
    c.wait(&too_early)?;
    refusal(c.read(&y), ErrorKind::MissingOrder, &[]);
    b.wait(&a.record()?)?;
    c.wait(&b.record()?)?;
    assert_eq!(c.read(&y)?, [3]);
    Ok(())
}

fn disjoint_slices_and_readers_run_side_by_side(f: &Fixture) -> Result<()> {
    let ([a, b], x, y) = (
        f.streams()?,
        f.buffer("x", &[2; 4])?,
        f.buffer("y", &[1; 8])?,
    );
    let gate = a.gate("closed")?;
    f.blend(&a, &x, &y.slice(..4)?)?;
    f.blend(&b, &x, &y.slice(4..)?)?;
    b.synchronize_timeout(PATIENCE)?;
    gate.open();
    assert_eq!(b.read(&y)?, [9; 8]);
    Ok(())
}

fn empty_commands_keep_the_order(f: &Fixture) -> Result<()> {
    let f = f.strict()?;
    let ([a, b, c], x, y, none) = (
        f.streams()?,
        f.buffer("x", &[3])?,
        f.buffer("y", &[0])?,
        f.buffer("none", &[])?,
    );
    f.slow_copy(&a, &x, &y)?;
    b.wait(&a.record()?)?;
    f.stir(&b, &none, 1)?;
    b.fill(&none, 1)?;
    b.copy(&none, &x.slice(1..)?)?;
    drop((
        b.alloc::<f64>("nothing", 0)?,
        b.uniform::<u32>("nothing", &[])?,
        b.download(&none)?,
    ));
    c.wait(&b.record()?)?;
    assert_eq!((c.read(&y)?, c.read(&none)?), (vec![3], vec![]));
    Ok(())
}
