//! Under a real Slurm and a real MPI launcher, the shards' outputs together are those of one run.

use crate::sandbox::{Sandbox, example};

const RUN: &str = "septum run clue in/*.csv -p dc=3 -p rhoc=20";

fn check_shards(shards: usize, line: &str) {
    let s = Sandbox::new();
    s.write("slurm.sh", include_str!("slurm.sh"));
    s.sh(&format!(
        "for i in $(seq 7); do septum generate clue -p points=3000 --seed $i -o in/$i.csv; \
         done; {RUN} -o single"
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

pub fn a_slurm_job_array_shares_out_the_inputs() {
    let script = example("slurm/array.sbatch");
    check_shards(3, &format!("sh slurm.sh sbatch --wait {script} in/*.csv"));
}

pub fn two_ranks_under_mpirun_share_out_the_inputs() {
    let allowed = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
                   OMPI_MCA_rmaps_base_oversubscribe=1";
    let flags = "-o out --report 'reports/{shard}.json' --shard auto";
    check_shards(2, &format!("{allowed} mpirun -n 2 {RUN} {flags}"));
}

pub fn a_job_that_a_task_submits_is_no_task() {
    let s = Sandbox::new();
    s.write("slurm.sh", include_str!("slurm.sh"));
    let run = "septum run clue points.csv -p dc=1 -p rhoc=2 -o out --shard auto";
    s.write(
        "job.sh",
        format!("#!/bin/sh\n{run} 2> said; echo $? > status\n"),
    );
    s.write(
        "steps.sh",
        "srun -n 2 sh -c '[ $SLURM_PROCID = 1 ] || sbatch job.sh'
        for i in $(seq 600); do [ -s status ] || sleep 0.1; done",
    );
    s.sh("sh slurm.sh sh steps.sh");
    assert_eq!(s.read("status"), "2\n", "{}", s.read("said"));
}
