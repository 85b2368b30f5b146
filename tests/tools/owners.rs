//! Files that belong to other users, which only root can make.

use crate::sandbox::Sandbox;

pub fn cached_code_is_taken_from_the_folders_owner_but_no_other_user() {
    let s = Sandbox::with_plugin();
    s.run_plugin("mkdir -m 775 .cache;", "");

    let run = s.run_plugin("chown 12345 .cache/*;", "");
    assert!(
        run.compiled == 1 && run.err.contains("another user"),
        "{run:?}"
    );
    let run = s.run_plugin("chown -R 12345 .cache;", "");
    assert_eq!(run.compiled, 0, "{run:?}");
}
