//! Times septum and its peers in turns. `run` in this folder installs the peers, and starts this.
//!
//! A peer whose compiler, library or input is missing is left out, with the reason.

mod rounds;
mod runtime;
#[path = "../saxpy/mod.rs"]
mod saxpy;
mod workflows;

use rounds::{Result, Rounds};

const DEFAULT_ROUNDS: usize = 21;

/// `ONLY=runtime` or `ONLY=workflows` leaves the other part out.
fn is_wanted(part: &str) -> bool {
    std::env::var("ONLY").ok().is_none_or(|only| only == part)
}

fn main() -> Result<()> {
    let count = match std::env::var("ROUNDS") {
        Ok(count) => count.parse()?,
        Err(_) => DEFAULT_ROUNDS,
    };
    let device = septum::open_from_env()?;

    let mut rounds = Rounds::default();
    if is_wanted("runtime") {
        runtime::measure(&device, count, &mut rounds)?;
    }
    if is_wanted("workflows") {
        workflows::measure(&device, count, &mut rounds)?;
    }

    println!(
        "{}, {} threads, {count} rounds\n",
        device.info().name,
        device.threads()
    );
    rounds.print();
    Ok(())
}
