//! Links each source's prebuilt code into the crate.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::thread::{self, ScopedJoinHandle};

use septum_lang::{CodeInfo, Isa, Source, Target, Translated, Translation, entry_symbol};

use crate::compile::compile;
use crate::error::BuildError;
use crate::package::Package;

/// Compiles `sources` for each of `isas`, and gives the Rust block that registers them.
///
/// `include_kernels!` defines the macro `septum_link!` that the block calls.
pub(crate) fn compile_all<'a>(
    package: &Package,
    sources: impl Iterator<Item = &'a Source>,
    isas: &[Isa],
) -> Result<String, BuildError> {
    let plugin = package.plugin();

    // The same ones come for each instruction set, and for each type of a template.
    let mut warnings = BTreeSet::new();
    let mut code = String::from("{\n");
    for (index, source) in sources.enumerate() {
        code += &format!(
            "septum_link! {{ {plugin:?}, {:?}, {:?}, {:?},\n",
            source.name(),
            source.text(),
            source.signatures()
        );
        // The instruction sets are compiled side by side, since other crates wait for this one.
        let built: Vec<Result<Built, BuildError>> = thread::scope(|scope| {
            let start = |&isa| scope.spawn(move || build(package, source, index, isa));
            let threads: Vec<_> = isas.iter().map(start).collect();
            let join = |thread: ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| resume_unwind(panic))
            };
            threads.into_iter().map(join).collect()
        });

        for (isa, built) in isas.iter().zip(built) {
            let Built { prefix, translated } = built?;
            warnings.extend(translated.warnings.iter().map(ToString::to_string));
            let info = CodeInfo::list_to_json(&translated.kernels);
            let symbols: Vec<String> = source
                .kernels()
                .iter()
                .map(|kernel| entry_symbol(&prefix, &kernel.name))
                .collect();
            code += &format!("    {isa:?} {info:?} [{}]\n", symbols.join(" "));
        }
        code += "}\n";
    }

    // Cargo takes one line at a time.
    for line in warnings.iter().flat_map(|warning| warning.lines()) {
        println!("cargo::warning={line}");
    }
    Ok(code + "}\n")
}

/// A source that has been compiled for one instruction set.
struct Built {
    /// That of its symbols.
    prefix: String,
    translated: Translated,
}

fn build(
    package: &Package,
    source: &Source,
    source_index: usize,
    isa: Isa,
) -> Result<Built, BuildError> {
    let prefix = symbol_prefix(package, source_index, isa);
    let mut translation = Translation::new(Target::Cpu, &prefix);
    translation.isa = isa;
    let translated = source.translate(&translation)?;
    if !package.is_only_checked {
        compile(package, source, &translated.text, isa, &prefix)?;
    }
    Ok(Built { prefix, translated })
}

/// It has the package's version, since two versions of a plugin may meet in one program.
fn symbol_prefix(package: &Package, source_index: usize, isa: Isa) -> String {
    let prefix = format!(
        "{} {} {source_index} {}",
        package.name,
        package.version,
        isa.name()
    );
    prefix.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
