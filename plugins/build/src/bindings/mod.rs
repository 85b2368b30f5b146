//! Generates the Rust module that `include_kernels!(mod NAME)` declares.
//!
//! A crate may not ask for that module, so nothing here ends the build script. What cannot be
//! bound becomes a `compile_error!` in the generated code.

mod kernel;
mod names;

use std::collections::BTreeMap;

use septum_lang::{Define, ElementType, StructType};

use self::kernel::Kernel;
use crate::unit::Unit;

/// A module for each file, and all of their items again at the top.
///
/// The code reaches the SDK as `__sdk`, which `include_kernels!` imports.
pub(crate) fn generate(plugin: &str, units: &[Unit]) -> String {
    let mut scope = Scope::default();
    let mut code = String::new();
    for unit in units {
        let file = unit.sources[0].name();
        let module = names::identifier(&unit.stem);
        let items = items(plugin, unit);
        code += &scope.declare(&module, format!("the source `{file}`"), || {
            format!(
                "/// The kernels, structs and constants of one source.
pub mod {module} {{
use super::__sdk;
{items}}}
pub use self::{module}::*;
"
            )
        });
    }
    code
}

fn items(plugin: &str, unit: &Unit) -> String {
    let mut scope = Scope::default();
    let mut code = String::new();

    for Define { name, value } in shared_defines(unit) {
        let constant = names::identifier(&name);
        let ty = value.ty();
        code += &scope.declare(&constant, format!("the macro `{name}`"), || {
            format!("/// `#define {name}`\npub const {constant}: {ty} = {value}{ty};\n")
        });
    }
    for ty in shared_structs(unit) {
        let name = names::identifier(&ty.name);
        code += &scope.declare(&name, format!("the struct `{}`", ty.name), || {
            device_struct(ty)
        });
    }
    for index in 0..unit.sources[0].kernels().len() {
        let kernel = Kernel::new(plugin, unit, index);
        let origin = format!("the kernel `{}`", kernel.name);
        code += &scope.declare(&kernel.handle_name, origin.clone(), || kernel.handle());
        code += &scope.declare(&kernel.args_name, origin, || kernel.args());
    }
    code
}

/// The macros that have one value for all types of a template.
fn shared_defines(unit: &Unit) -> Vec<Define> {
    let mut defines = unit.sources[0].defines();
    for other in &unit.sources[1..] {
        let others = other.defines();
        defines.retain(|define| others.contains(define));
    }
    defines
}

/// The structs that kernels take, and that are the same for all types of a template.
fn shared_structs(unit: &Unit) -> Vec<&StructType> {
    let structs_of = |index: usize| {
        let params = unit.sources[index]
            .kernels()
            .iter()
            .flat_map(|kernel| &kernel.params);
        params.filter_map(|param| match &param.element {
            ElementType::Struct(ty) => Some(ty),
            ElementType::Scalar(_) => None,
        })
    };
    let mut structs = Vec::new();
    for ty in structs_of(0) {
        let is_in = |index: usize| structs_of(index).any(|other| other == ty);
        if !structs.contains(&ty) && (1..unit.sources.len()).all(is_in) {
            structs.push(ty);
        }
    }
    structs
}

fn device_struct(ty: &StructType) -> String {
    let mut fields = String::new();
    for field in &ty.fields {
        // A launch compares the fields' names, so this one cannot be spelled in another way.
        if names::is_reserved(&field.name) {
            return compile_error(&format!(
                "Rust cannot name the field `{}` of the struct `{}`; rename it",
                field.name, ty.name
            ));
        }
        let name = names::identifier(&field.name);
        fields += &match field.len {
            Some(len) => format!("    pub {name}: [{}; {len}],\n", field.ty),
            None => format!("    pub {name}: {},\n", field.ty),
        };
    }
    let name = names::identifier(&ty.name);
    format!(
        "__sdk::device_struct! {{\n/// `STRUCT({})`\npub struct {name} {{\n{fields}}}\n}}\n",
        ty.name
    )
}

fn compile_error(message: &str) -> String {
    format!("compile_error!({message:?});\n")
}

/// The names in a Rust module, each with what it stands for.
#[derive(Default)]
struct Scope(BTreeMap<String, String>);

impl Scope {
    /// Gives the `code` of an item, or an error if its name is taken.
    fn declare(&mut self, name: &str, origin: String, code: impl FnOnce() -> String) -> String {
        if let Some(other) = self.0.get(name) {
            return compile_error(&format!(
                "{other} and {origin} would both be `{name}` in Rust; rename one"
            ));
        }
        self.0.insert(name.to_owned(), origin);
        code()
    }
}

#[cfg(test)]
mod tests {
    use septum_lang::Source;

    use super::*;

    fn bindings(text: &str) -> String {
        let unit = Unit {
            stem: "k".to_owned(),
            sources: vec![Source::from_text("k.c", text).unwrap()],
            types: Vec::new(),
        };
        generate("p", &[unit])
    }

    #[test]
    fn two_things_with_one_rust_name_are_an_error_that_names_both() {
        let code = bindings("STRUCT(Search, FIELD(u32, n));\nKERNEL(search, IN(Search, s)) {}");
        let error = "compile_error!(\"the struct `Search` and the kernel `p.search` would both";
        assert!(code.contains(error), "{code}");
    }

    #[test]
    fn a_launch_is_unsafe_only_if_the_kernel_lacks_its_checks_on_some_target() {
        let is_unsafe = |text| bindings(text).contains("unsafe");
        assert!(!is_unsafe("KERNEL(k) {}"));
        assert!(is_unsafe("KERNEL(k, UNCHECKED) {}"));
        assert!(is_unsafe("#pragma septum native\nKERNEL(k) {}"));
        assert!(is_unsafe(
            "KERNEL(k) {\n#if defined(SEPTUM_CUDA)\n__syncwarp();\n#endif\n}"
        ));
    }

    #[test]
    fn a_field_that_rust_cannot_name_is_an_error() {
        let code = bindings("STRUCT(Node, FIELD(u32, self));\nKERNEL(k, IN(Node, nodes)) {}");
        assert!(
            code.contains("compile_error!(\"Rust cannot name the field `self`"),
            "{code}"
        );
    }
}
