//! The conformance suite on every backend.
//!
//! `TEST_MODEL_COMMANDS=1000000` adds one long random program.

#[path = "support/targets.rs"]
mod targets;

fn main() {
    let mut trials = Vec::new();
    for target in targets::targets(&[1, 2, 8], &[]) {
        trials.extend(septum_conformance::trials(&target));
        if let Ok(commands) = std::env::var("TEST_MODEL_COMMANDS") {
            let commands = commands.parse().unwrap();
            trials.push(target.trial("model::long", move |device| {
                septum_conformance::model::run(device, 99, commands)
            }));
        }
    }
    septum_conformance::run(trials)
}
