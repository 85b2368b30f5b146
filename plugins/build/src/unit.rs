//! Reads the files that a build script names.

use std::fs;
use std::path::Path;

use septum_lang::Source;

use crate::error::BuildError;

/// One file of the plugin.
pub(crate) struct Unit {
    /// The file's name without its extension.
    pub stem: String,
    /// Its one source, or for a template a source for each type. It is never empty.
    pub sources: Vec<Source>,
    /// For a template, the type of each source.
    pub types: Vec<String>,
}

impl Unit {
    pub fn from_source(path: &Path) -> Result<Self, BuildError> {
        let source = Source::from_file(path)?;
        for file in source.files() {
            watch(file);
        }
        Ok(Self {
            stem: stem(path),
            sources: vec![source],
            types: Vec::new(),
        })
    }

    pub fn from_template(path: &Path, types: &[String]) -> Result<Self, BuildError> {
        if types.is_empty() {
            return Err(BuildError::NoTypes { path: path.into() });
        }
        watch(path);
        let template = fs::read_to_string(path).map_err(|source| BuildError::Io {
            operation: "read",
            path: path.into(),
            source,
        })?;

        let stem = stem(path);
        let extension = path.extension().unwrap_or_default().display();
        let mut sources = Vec::new();
        for ty in types {
            let name = format!("{stem}_{ty}.{extension}");
            let source = Source::from_text(&name, &template.replace("TYPE", ty))?;
            let ending = format!("_{ty}");
            if let Some(kernel) = source.kernels().iter().find(|k| !k.name.ends_with(&ending)) {
                return Err(BuildError::NameWithoutType {
                    kernel: kernel.name.clone(),
                    path: path.into(),
                });
            }
            sources.push(source);
        }
        Ok(Self {
            stem,
            sources,
            types: types.to_vec(),
        })
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

fn watch(file: &Path) {
    println!("cargo::rerun-if-changed={}", file.display());
}
