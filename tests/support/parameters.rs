//! Parameters that are written on one line.

use septum::sdk::Parameters;

/// Parses `settings`, such as `dc=1 rhoc=2`. Of two values for one name, the later wins.
pub fn parse_parameters(settings: &str) -> Parameters {
    let mut parameters = Parameters::new();
    for setting in settings.split_whitespace() {
        let (name, value) = setting.split_once('=').unwrap();
        parameters.set(name, value);
    }
    parameters
}
