//! Builds a plugin's kernels ahead of time. The whole build script is
//!
//! ```no_run
//! septum_build::kernels(&["src/kernels.c"]);
//! ```
//!
//! and the crate then calls `include_kernels!()` once. Each source is compiled for every instruction set of the CPU
//! device, and its text is kept for run-time compilation and for GPUs.
#![forbid(unsafe_code)]

use std::error::Error;
use std::ffi::OsStr;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use septum_lang::{EXACT_C_FLAGS, Isa, Source, Target, Translation, entry_symbol, language_flags};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Builds `sources` as the kernels of a plugin that is named after the crate, less any leading `septum-`.
///
/// A fault ends the build script with a message that names the file and line.
pub fn kernels<P: AsRef<Path>>(sources: &[P]) {
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
    kernels_of(package.strip_prefix("septum-").unwrap_or(&package), sources);
}

/// Like [`kernels`], for a plugin of this name.
#[doc(hidden)]
pub fn kernels_of<P: AsRef<Path>>(plugin: &str, sources: &[P]) {
    if let Err(error) = build(plugin, sources) {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn build<P: AsRef<Path>>(plugin: &str, sources: &[P]) -> Result<()> {
    let out = PathBuf::from(
        env::var_os("OUT_DIR").ok_or("this is for build scripts, and `OUT_DIR` is not set")?,
    );
    let package = format!(
        "{} {}",
        env::var("CARGO_PKG_NAME")?,
        env::var("CARGO_PKG_VERSION")?
    );
    let isas = if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        Isa::ALL
    } else {
        &Isa::ALL[..1]
    };
    let mut code = String::from("{\n");
    for (index, path) in sources.iter().enumerate() {
        let source = Source::from_file(path)?;
        source
            .files()
            .iter()
            .for_each(|file| println!("cargo::rerun-if-changed={}", file.display()));
        let (name, text) = (source.name(), source.text());
        writeln!(
            code,
            "septum_link! {{ {plugin:?}, \"crate {package}\", {name:?}, {text:?},"
        )?;
        for &isa in isas {
            // Two versions of a plugin may meet in one program.
            let prefix = format!("{package} {index} {}", isa.name())
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            compile(&source, isa, &prefix, &out)?;
            let symbols: Vec<String> = source
                .kernels()
                .iter()
                .map(|kernel| entry_symbol(&prefix, &kernel.name))
                .collect();
            writeln!(code, "    {isa:?} [{}]", symbols.join(" "))?;
        }
        code += "}\n";
    }
    Ok(fs::write(out.join("septum_kernels.rs"), code + "}\n")?)
}

fn compile(source: &Source, isa: Isa, prefix: &str, out: &Path) -> Result<()> {
    let unit = out
        .join(prefix)
        .with_extension(if source.is_cpp() { "cpp" } else { "c" });
    fs::write(
        &unit,
        source.translate(&Translation::new(Target::Cpu, prefix)),
    )?;
    let mut build = cc::Build::new();
    build
        .opt_level(3)
        .warnings(false)
        .cpp(source.is_cpp())
        .cpp_link_stdlib(None);
    // `CFLAGS` may ask for this machine's instructions, or for fast maths. The first would crash on an older machine,
    // and the second change the bits, so those are left out or overruled.
    let (usual, is_x86) = (
        build.try_get_compiler()?.to_command(),
        env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64",
    );
    let is_machine_flag =
        |flag: &OsStr| is_x86 && flag != "-m64" && flag.as_encoded_bytes().starts_with(b"-m");
    let (mut command, object) = (Command::new(usual.get_program()), unit.with_extension("o"));
    command
        .args(usual.get_args().filter(|flag| !is_machine_flag(flag)))
        .args(["-O3", "-fno-fast-math"]);
    command.args(
        EXACT_C_FLAGS
            .iter()
            .chain(isa.c_flags())
            .chain(language_flags(source.is_cpp())),
    );
    let status = command.arg("-c").arg(&unit).arg("-o").arg(&object).status();
    if !status
        .map_err(|cause| format!("cannot start `{}`: {cause}", usual.get_program().display()))?
        .success()
    {
        return Err(format!("`{}` does not compile", source.name()).into());
    }
    Ok(build.object(object).try_compile(prefix)?)
}
