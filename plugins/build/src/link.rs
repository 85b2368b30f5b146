//! Links each source's prebuilt code into the crate.

use std::collections::BTreeSet;

use septum_lang::{CodeInfo, Isa, Source, Target, Translation, entry_symbol};

use crate::compile::compile;
use crate::error::BuildError;
use crate::package::Package;

/// Compiles `sources` for each instruction set, and gives the Rust block that registers them.
///
/// `include_kernels!` defines the macro `septum_link!` that the block calls.
pub(crate) fn compile_all<'a>(
    package: &Package,
    sources: impl Iterator<Item = &'a Source>,
) -> Result<String, BuildError> {
    let isas = if package.is_x86_64 {
        Isa::ALL
    } else {
        &[Isa::Baseline]
    };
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
        for &isa in isas {
            let prefix = symbol_prefix(package, index, isa);
            let mut translation = Translation::new(Target::Cpu, &prefix);
            translation.isa = isa;
            let translated = source.translate(&translation)?;
            warnings.extend(translated.warnings.iter().map(ToString::to_string));
            compile(package, source, &translated.text, isa, &prefix)?;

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
