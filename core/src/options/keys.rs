//! The macro that declares a table of settings, and the list of keys that follows from the tables.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// A key of the configuration. See [`Options::keys`](super::Options::keys).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    /// The tables that lead to it, and then its own name: `["rtc", "cache", "dir"]`.
    pub path: Vec<&'static str>,
    /// What it takes.
    pub kind: KeyKind,
}

/// What a [`Key`] takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    /// A value, or a list of values.
    Value,
    /// A path, or a list of paths. In a file, a relative one starts at the file's folder.
    Path,
    /// A table whose own keys may have any name.
    Map,
}

/// A type that a setting can have. For a new enum or number, an empty `impl` is enough.
pub(super) trait SettingType {
    const KIND: KeyKind = KeyKind::Value;

    /// The keys of a field of this type that is at `path`: one, unless the type is a table.
    fn keys(path: Vec<&'static str>) -> Vec<Key> {
        vec![Key {
            path,
            kind: Self::KIND,
        }]
    }
}

impl SettingType for bool {}
impl SettingType for u8 {}
impl SettingType for u16 {}
impl SettingType for u32 {}
impl SettingType for u64 {}
impl SettingType for usize {}
impl SettingType for i32 {}
impl SettingType for i64 {}
impl SettingType for f32 {}
impl SettingType for f64 {}
impl SettingType for String {}

impl SettingType for PathBuf {
    const KIND: KeyKind = KeyKind::Path;
}

impl<T: SettingType> SettingType for Option<T> {
    const KIND: KeyKind = T::KIND;
}

impl<T: SettingType> SettingType for Vec<T> {
    const KIND: KeyKind = T::KIND;
}

impl<T> SettingType for BTreeMap<String, T> {
    const KIND: KeyKind = KeyKind::Map;
}

/// Declares a table of the configuration: a struct whose fields are `pub name: Type = default`.
macro_rules! table {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[$field_meta:meta])* pub $field:ident: $ty:ty = $default:expr,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $ty,)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $default,)+
                }
            }
        }

        impl SettingType for $name {
            fn keys(path: Vec<&'static str>) -> Vec<Key> {
                let mut keys = Vec::new();
                $(
                    let field_path = [&path[..], &[stringify!($field)]].concat();
                    keys.extend(<$ty as SettingType>::keys(field_path));
                )+
                keys
            }
        }
    };
}

pub(super) use table;
