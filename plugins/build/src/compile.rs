//! Compiles one source for one instruction set, with exact arithmetic whatever `CC` and `CFLAGS`
//! say.

use std::io;
use std::path::Path;
use std::process::Command;

use septum_lang::{EXACT_C_FLAGS, Isa, Source, inexact_macro, language_flags};

use crate::error::BuildError;
use crate::package::Package;

/// Makes a static library named `prefix` of `text`, a translation of `source`, for Cargo to link.
pub(crate) fn compile(
    package: &Package,
    source: &Source,
    text: &str,
    isa: Isa,
    prefix: &str,
) -> Result<(), BuildError> {
    let extension = if source.is_cpp() { "cpp" } else { "c" };
    let file_name = format!("{prefix}.{extension}");
    let file = package.write(&file_name, text)?;

    let mut build = cc::Build::new();
    build
        .opt_level(3)
        .warnings(false)
        .cpp(source.is_cpp())
        .cpp_link_stdlib(None);
    let users_compiler = build.try_get_compiler()?.to_command();
    let compiler = || exact_compiler(&users_compiler, package, source, isa);
    check_is_exact(compiler(), &file)?;

    let object = file.with_extension("o");
    let mut command = compiler();
    // With no folder in the source's name, a cache such as ccache serves every target folder.
    command
        .current_dir(file.parent().unwrap_or(&file))
        .args(["-c", &file_name, "-o"])
        .arg(&object);
    let status = command
        .status()
        .map_err(|source| cannot_start(&command, source))?;
    if !status.success() {
        return Err(BuildError::DoesNotCompile {
            name: source.name().to_owned(),
        });
    }
    Ok(build.object(object).try_compile(prefix)?)
}

/// `CFLAGS` may ask for this machine's instructions, which would crash on an older one, so those
/// flags are left out. It may ask for fast maths, which would change the bits, so ours come last.
fn exact_compiler(users: &Command, package: &Package, source: &Source, isa: Isa) -> Command {
    let mut command = Command::new(users.get_program());
    for flag in users.get_args() {
        let picks_instructions = flag != "-m64" && flag.as_encoded_bytes().starts_with(b"-m");
        if !(package.is_x86_64 && picks_instructions) {
            command.arg(flag);
        }
    }
    command
        .args(EXACT_C_FLAGS)
        .args(isa.c_flags())
        .args(language_flags(source.is_cpp()));
    command
}

/// Refuses a wrapper that puts its own flags after ours, since it cannot be overruled.
fn check_is_exact(mut compiler: Command, file: &Path) -> Result<(), BuildError> {
    compiler.args(["-E", "-dM"]).arg(file);
    let macros = compiler
        .output()
        .map_err(|source| cannot_start(&compiler, source))?;
    match inexact_macro(&String::from_utf8_lossy(&macros.stdout)) {
        Some(definition) => Err(BuildError::InexactCompiler {
            compiler: compiler.get_program().into(),
            definition: definition.to_owned(),
        }),
        None => Ok(()),
    }
}

fn cannot_start(compiler: &Command, source: io::Error) -> BuildError {
    BuildError::Io {
        operation: "start",
        path: compiler.get_program().into(),
        source,
    }
}
