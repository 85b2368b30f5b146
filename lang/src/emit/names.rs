//! Names in the generated code.
//!
//! An author's name gets a `_` at its end, so it is no word of any vendor's, such as `local` or
//! `clamp`. Temporaries are `t1`, `t2` and so on, and the prelude's names start with `septum`.

use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
pub(super) struct Namer {
    /// How many names have been made from each stem.
    counts: FxHashMap<String, usize>,
    temporary_count: usize,
}

impl Namer {
    /// A name that is like `wanted`, and unlike all before it.
    pub fn fresh(&mut self, wanted: Option<&str>) -> String {
        let Some(wanted) = wanted else {
            self.temporary_count += 1;
            return format!("t{}", self.temporary_count);
        };

        let mut stem = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if stem.starts_with('_') || stem.to_ascii_lowercase().starts_with("septum") {
            stem.insert_str(0, "own");
        }
        let mut name = format!("{stem}_");
        while let Some(count) = self.counts.get_mut(&name) {
            *count += 1;
            name = format!("{name}{count}_");
        }
        self.counts.insert(name.clone(), 1);
        name
    }
}

/// Makes a file's name safe inside a C string. `?` could start a trigraph.
pub(crate) fn escape(name: &str) -> String {
    name.replace(
        |c: char| c.is_control() || matches!(c, '"' | '\\' | '?'),
        "_",
    )
}
