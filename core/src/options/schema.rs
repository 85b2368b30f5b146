//! The JSON Schema of the settings that can be spelt in more than one way.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::{BackendChoice, ByteSize, DeviceChoice, Limit, Options, Threads, Timeout};

/// A text, or a list of them.
pub(super) struct OneOrMany;

macro_rules! spelt_as {
    ($($ty:ident $schema:tt)*) => {$(
        impl JsonSchema for $ty {
            fn schema_name() -> Cow<'static, str> {
                stringify!($ty).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

spelt_as! {
    OneOrMany { "type": ["string", "array"], "items": { "type": "string" } }
    BackendChoice { "type": ["string", "array"], "items": { "type": "string" }, "examples": ["cpu", "cuda", "opencl", "auto"] }
    DeviceChoice { "type": ["integer", "string"], "minimum": 0 }
    Threads { "anyOf": [{ "const": "auto" }, { "type": "integer", "minimum": 1 }] }
    ByteSize { "type": ["integer", "string"], "examples": ["512 MiB"] }
    Limit { "type": ["integer", "string"], "examples": ["auto", "8 GiB"] }
    Timeout { "type": ["number", "string"], "examples": ["off", "30 s"] }
}

impl Options {
    /// The JSON Schema of configuration files.
    pub fn json_schema() -> String {
        format!("{:#}", schemars::schema_for!(Self).as_value())
    }
}
