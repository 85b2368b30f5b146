//! Data that a stage derives from side tables, and that the engine keeps with them.

use std::marker::PhantomData;

use septum_core::{Element, Result};

use crate::{Context, Input, Key, Setup, Span};

/// One of the columns that a stage has asked for, without its type.
#[derive(Debug, Clone, Copy)]
pub struct InputId(u32);

impl<T> From<Input<T>> for InputId {
    fn from(input: Input<T>) -> Self {
        Self(input.index)
    }
}

impl From<Key> for InputId {
    fn from(key: Key) -> Self {
        Self(key.input)
    }
}

/// An array that depends on some columns and on the step's parameters alone, such as a hash table or
/// a geometry. [`Context::derived`] gives its values.
#[derive(Debug, Clone, Copy)]
pub struct Derived<T> {
    number: u32,
    marker: PhantomData<fn() -> T>,
}

impl Setup<'_> {
    /// Whether a column is known to come straight from a side table, so that what is derived from
    /// it is made only once. A stage in a shared library is never told so.
    pub fn is_in_side_table(&mut self, name: &str) -> bool {
        self.host().is_in_side_table(name)
    }

    /// Declares an array that is made from the columns `from`. `name` tells it from the stage's others.
    ///
    /// If all those are columns of side tables, the array is kept as long as the tables are.
    pub fn derived<T: Element>(&mut self, name: &str, from: &[InputId]) -> Result<Derived<T>> {
        let inputs: Vec<u32> = from.iter().map(|input| input.0).collect();
        Ok(Derived {
            number: self.host().derived(name, &inputs)?,
            marker: PhantomData,
        })
    }
}

impl<'a> Context<'a> {
    /// The array that was kept, or else the one that `make` gives. It must not be written afterwards.
    ///
    /// `make` may read only the columns that the array was declared with. In a run that makes an
    /// array to keep, every length is known on the host.
    pub fn derived<T: Element>(
        self,
        derived: Derived<T>,
        make: impl FnOnce() -> Result<Span<'a, T>>,
    ) -> Result<Span<'a, T>> {
        let host = self.host();
        if let Some((id, len)) = host.kept(derived.number)? {
            return Ok(Span::new(host, id, len));
        }
        let values = make()?;
        host.keep(derived.number, values.id_in(host)?)?;
        Ok(values)
    }
}
