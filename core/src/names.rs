//! Interned names. They are never freed, so a command carries one with no reference count, and a
//! signal handler can read one at any moment.

use std::collections::BTreeMap;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

/// An interned string, one pointer wide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Name(&'static String);

impl Name {
    pub fn new(string: &str) -> Self {
        static NAMES: Mutex<BTreeMap<&str, Name>> = Mutex::new(BTreeMap::new());

        let mut names = NAMES.lock();
        if let Some(&name) = names.get(string) {
            return name;
        }
        let name = Self(Box::leak(Box::new(string.to_owned())));
        names.insert(name.as_str(), name);
        name
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

/// An `Option<Name>` that threads share.
#[derive(Default)]
pub(crate) struct AtomicName(AtomicPtr<String>);

impl AtomicName {
    #[inline]
    pub fn store(&self, name: Option<Name>) {
        let pointer = match name {
            Some(Name(string)) => from_ref(string).cast_mut(),
            None => null_mut(),
        };
        self.0.store(pointer, Release);
    }

    pub fn load(&self) -> Option<Name> {
        // SAFETY: `store` writes null, or a `'static` reference whose target is never written.
        unsafe { self.0.load(Acquire).as_ref() }.map(Name)
    }
}
