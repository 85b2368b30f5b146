//! Shell completions for a flag that also accepts values outside the list.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Command};

/// Parses like the parser that it wraps, and offers some values for completion.
#[derive(Clone)]
pub(super) struct Suggest<P> {
    parser: P,
    values: Vec<&'static str>,
}

impl<P> Suggest<P> {
    pub fn new(parser: P, values: &[&'static str]) -> Self {
        Self {
            parser,
            values: values.to_vec(),
        }
    }
}

impl<P: TypedValueParser> TypedValueParser for Suggest<P> {
    type Value = P::Value;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        value: &OsStr,
    ) -> Result<P::Value, clap::Error> {
        self.parser.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.values.iter().map(PossibleValue::new)))
    }
}
