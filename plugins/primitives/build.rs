//! A signature takes no macros, so the kernels that exist for several types are made from templates here.

use std::path::PathBuf;

const TEMPLATES: [(&str, &[&str]); 4] = [
    ("scan", &["i32", "u32", "i64", "u64", "f32", "f64"]),
    ("sums", &["i32", "u32", "i64", "u64", "f32", "f64"]),
    ("gather", &["u8", "u16", "u32", "u64"]),
    ("sort", &["u32", "u64"]),
];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    let mut sources: Vec<PathBuf> = vec!["kernels/groups.c".into(), "kernels/tables.c".into()];
    for (name, types) in TEMPLATES {
        let template = std::fs::read_to_string(format!("kernels/{name}.c"))?;
        for ty in types {
            let (path, text) = (
                out.join(format!("{name}_{ty}.c")),
                template.replace("TYPE", ty),
            );
            // Cargo watches these files too, and would build again after every needless write.
            if std::fs::read_to_string(&path).ok().as_ref() != Some(&text) {
                std::fs::write(&path, text)?;
            }
            sources.push(path);
        }
    }
    septum_build::kernels(&sources);
    Ok(())
}
