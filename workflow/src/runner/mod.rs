//! Runs a workflow over many inputs, from files to files.
//!
//! A [`Runner`] owns the list of inputs, the names of the outputs, publishing, resuming, shards,
//! the memory in flight and the report. It prints nothing: an [`Observer`] is told of each input,
//! and the [`Report`] has the rest.
//!
//! ```
//! # use {septum_cpu as _, septum_tables as _};
//! use septum_workflow::runner::{Job, RunOptions, Runner};
//! use septum_workflow::{Registry, Workflow};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("hits.csv"), "channel\n9\n7\n")?;
//! std::fs::write(folder.path().join("gains.csv"), "channel,gain\n7,1.5\n9,2\n")?;
//! let text = "
//!     tables.gains = {}
//!
//!     [[steps]]
//!     stage = 'lookup'
//!     with = { from = 'gains', key = 'channel', columns = 'gain' }";
//! let workflow = Workflow::from_text("gains.toml", text, &Registry::linked()?)?;
//!
//! let mut job = Job::new(workflow);
//! job.inputs.push(folder.path().join("hits.csv"));
//! job.side_tables.push(("gains".to_owned(), folder.path().join("gains.csv")));
//! let mut options = RunOptions::default();
//! options.output = Some(folder.path().join("out"));
//! let report = Runner::new(job)?.run(&options, &Default::default(), &())?;
//!
//! assert_eq!(report.failures(), 0);
//! let written = std::fs::read_to_string(folder.path().join("out/hits.rows.csv"))?;
//! assert_eq!(written, "gain\n2.0\n1.5\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clashes;
mod context;
mod error;
mod execute;
mod fingerprint;
mod guesses;
mod in_flight;
mod inputs;
mod job;
mod launcher;
mod merge;
mod names;
mod one_input;
mod options;
mod pattern;
mod pipeline;
mod plot;
mod publish;
mod report;
mod report_files;
mod sample;
mod shard;
mod shard_round;
mod side_files;
mod state;

pub use inputs::Input;
pub use job::{Job, Runner};
pub use options::{Observer, RunOptions};
pub use report::{FileDigest, Finished, InputReport, Report};
pub use sample::{SAMPLE_SEED, save_sample};
pub use shard::Shard;
