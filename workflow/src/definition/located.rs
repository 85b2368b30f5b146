//! Keeps a value's position in the workflow file, so that an error can name its line.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use toml::Spanned;

/// A value with its position in the file. In the JSON Schema it is just the value.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Located<T>(Spanned<T>);

impl<T> Located<T> {
    /// The byte of the file at which the value starts.
    pub fn offset(&self) -> usize {
        self.0.span().start
    }

    /// Gives `other` the position of this value.
    pub fn locate<U>(&self, other: U) -> Located<U> {
        Located(Spanned::new(self.0.span(), other))
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get_ref()
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}
