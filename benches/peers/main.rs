//! septum beside its peers, in turns. `run` in this folder installs what they need, and starts it.
//!
//! A peer whose compiler, library or input is missing is left out, with the reason.

mod rounds;
mod runtime;
#[path = "../saxpy/mod.rs"]
mod saxpy;
mod workflows;

fn main() -> rounds::Result<()> {
    let count = std::env::var("ROUNDS").map_or(Ok(21), |count| count.parse())?;
    let (device, mut rounds) = (septum::open_from_env()?, rounds::Rounds::default());
    let is_wanted = |part: &str| std::env::var("ONLY").ok().is_none_or(|only| only == part);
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
