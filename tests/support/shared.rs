//! Reference data, which is not part of the repository.

use std::path::PathBuf;

/// A folder in `TEST_DATA`, or in `../shared`. If it is absent the test is ignored, except in CI.
pub fn folder(name: &str) -> septum::Result<PathBuf> {
    let folder =
        PathBuf::from(std::env::var_os("TEST_DATA").unwrap_or("../shared".into())).join(name);
    if !folder.is_dir() {
        assert!(
            !crate::targets::is_required("data"),
            "`{}` is required",
            folder.display()
        );
        let reason = format!("`{}` is absent", folder.display());
        return Err(septum_conformance::absent(reason));
    }
    Ok(folder)
}
