//! Under a real Slurm and a real MPI launcher, the shards' outputs together are those of one run.

use crate::sandbox::{Sandbox, example, has};

const RUN: &str = "septum run clue in/*.csv -p dc=3 -p rhoc=20";

fn check_shards(shards: usize, line: &str) {
    let s = Sandbox::new();
    s.write("slurm.sh", include_str!("slurm.sh"));
    s.sh(&format!(
        "for i in $(seq 7); do septum generate clue -p points=3000 --seed $i -o in/$i.csv; done; {RUN} -o single"
    ));
    s.sh(line);
    assert!(s.files("out") == s.files("single") && s.files("out").len() == 14);
    let done = (0..shards).map(|shard| {
        s.json(&format!("reports/{shard}.json"))["inputs"]
            .as_array()
            .unwrap()
            .len()
    });
    assert!(done.clone().sum::<usize>() == 7 && done.min() >= Some(2));
}

#[test]
fn a_slurm_job_array_shares_out_the_inputs() {
    if has(
        "slurm",
        "[ $(id -u) = 0 ] && which sbatch slurmctld slurmd munged",
    ) {
        check_shards(
            3,
            &format!(
                "sh slurm.sh sbatch --wait {} in/*.csv",
                example("slurm/array.sbatch")
            ),
        );
    }
}

#[test]
fn two_ranks_under_mpirun_share_out_the_inputs() {
    if has("mpi", "which mpirun") {
        let allowed = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1";
        check_shards(
            2,
            &format!(
                "{allowed} mpirun -n 2 {RUN} -o out --report 'reports/{{shard}}.json' --shard auto"
            ),
        );
    }
}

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
