//! How each group of the suite lists its tests.

use septum_core::Result;

use crate::fixture::Fixture;
use crate::target::Feature;

pub(crate) struct TestCase {
    pub name: &'static str,
    /// The optional feature that it tests, if any.
    pub needs: Option<Feature>,
    pub run: fn(&Fixture) -> Result<()>,
}

/// Defines `TESTS`, a module's list of tests. One of an optional feature is `name: Feature`.
macro_rules! test_cases {
    (@needs) => { None };
    (@needs $feature:ident) => { Some($crate::target::Feature::$feature) };
    ($($name:ident $(: $feature:ident)?),* $(,)?) => {
        pub(crate) const TESTS: &[$crate::case::TestCase] = &[$($crate::case::TestCase {
            name: stringify!($name),
            needs: $crate::case::test_cases!(@needs $($feature)?),
            run: $name,
        }),*];
    };
}
pub(crate) use test_cases;
