//! The JSON Schema of the settings that can be spelt in more than one way.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::choices::{BackendChoice, DeviceChoice};
use super::in_flight::InFlight;
use super::threads::Threads;
use super::units::{ByteSize, Limit, Timeout};

/// A string, or a list of them.
pub(super) struct OneOrMany;

macro_rules! impl_json_schema {
    ($($ty:ident => $schema:tt,)*) => {$(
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

impl_json_schema! {
    OneOrMany => { "type": ["string", "array"], "items": { "type": "string" } },
    BackendChoice => {
        "type": ["string", "array"],
        "items": { "type": "string" },
        "examples": ["cpu", "cuda", "opencl", "auto"]
    },
    DeviceChoice => { "type": ["integer", "string"], "minimum": 0 },
    Threads => { "anyOf": [{ "const": "auto" }, { "type": "integer", "minimum": 1 }] },
    InFlight => { "anyOf": [{ "const": "auto" }, { "type": "integer", "minimum": 1 }] },
    ByteSize => { "type": ["integer", "string"], "examples": ["512 MiB"] },
    Limit => { "type": ["integer", "string"], "examples": ["auto", "8 GiB"] },
    Timeout => { "type": ["number", "string"], "examples": ["off", "30 s"] },
}
