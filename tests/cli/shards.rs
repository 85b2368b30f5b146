//! Shards of one list of inputs.

use crate::sandbox::Sandbox;

#[test]
fn names_that_would_clash_between_shards_are_refused_by_each() {
    let s = Sandbox::new();
    s.sh("mkdir a b && cp points.csv a && cp points.csv b");
    let run = "run clue a/points.csv b/points.csv -p dc=1 -p rhoc=2 --shard 1/2";
    s.refused(
        &format!("{run} -o out"),
        2,
        &["a/points.csv", "b/points.csv"],
    );
    s.refused(
        &format!("{run} -o '{{dir}}/out' --report r.json"),
        2,
        &["{shard}"],
    );
}
