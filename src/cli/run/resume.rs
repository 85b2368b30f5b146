//! What `--resume` reads: for each input, a digest of all that its outputs depend on, and the digests of those outputs.

use std::collections::BTreeMap;
use std::path::Path;

use septum_core::Result;
use septum_workflow::Prepared;
use septum_workflow::files::{WholeFile, digest_of_file};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Run;
use crate::cli::print;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    version: u32,
    /// The digest of each cause of the outputs, by a name that a message can use.
    causes: BTreeMap<String, String>,
    /// The digest of each table's file.
    pub outputs: Vec<String>,
    pub rows: usize,
    pub counts: Vec<(String, usize)>,
}

impl State {
    pub fn new(run: &Run<'_>, prepared: &Prepared, input_digest: Option<&str>) -> Result<Self> {
        let (job, device) = (&run.job, run.engine.device());
        let rtc = &device.options().rtc;
        let mut sources = BTreeMap::new();
        for name in prepared.kernel_names() {
            let (module, _) = job.workflow.registry().kernels().find(name)?;
            sources.entry(module.id()).or_insert_with(|| (name, module));
        }
        let mut sources: Vec<_> = sources
            .values()
            .map(|(name, module)| (*name, module.source().text()))
            .collect();
        sources.sort_unstable();
        let decimal = job
            .read
            .decimal
            .map(|mark| mark == septum_workflow::files::Decimal::Comma);
        // Only fast maths lets the device and its compiler change a result.
        let inexact = rtc.fast_math.then(|| {
            json!([
                device.info().backend,
                device.info().name,
                rtc.compiler,
                rtc.arch,
                rtc.mode,
                rtc.specialize
            ])
        });
        let causes = [
            (
                "input",
                json!([input_digest, job.read.columns, decimal, job.read.skip_lines]),
            ),
            ("workflow", json!(job.workflow.text())),
            (
                "parameters",
                json!([job.parameters.iter().collect::<Vec<_>>(), run.args.keep]),
            ),
            (
                "side tables",
                json!(
                    run.side_tables
                        .iter()
                        .map(|(name, file)| (name, &file.sha256))
                        .collect::<Vec<_>>()
                ),
            ),
            ("kernels", json!([sources, run.libraries])),
            ("settings", json!([rtc.flags, inexact])),
        ];
        let causes = causes
            .into_iter()
            .map(|(name, value)| {
                (
                    name.to_owned(),
                    septum_rtc::digest([value.to_string().as_bytes()]),
                )
            })
            .collect();
        Ok(Self {
            version: VERSION,
            causes,
            outputs: Vec::new(),
            rows: 0,
            counts: Vec::new(),
        })
    }

    /// The state at `path`, if it has the same causes and `outputs` are as it left them. Any doubt means a new run.
    pub fn finished_earlier(&self, path: &Path, outputs: &[&Path]) -> Option<Self> {
        let earlier: Self = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        let changed = self
            .causes
            .iter()
            .find(|(name, digest)| earlier.causes.get(*name) != Some(digest))
            .map(|(name, _)| name.as_str());
        let are_whole = || {
            outputs
                .iter()
                .map(|path| digest_of_file(path).ok())
                .eq(earlier.outputs.iter().cloned().map(Some))
        };
        match changed.or_else(|| (earlier.version != VERSION || !are_whole()).then_some("outputs"))
        {
            Some(what) => {
                tracing::info!(
                    "`{}` is made again: the {what} changed",
                    outputs.first()?.display()
                );
                None
            }
            None => Some(earlier),
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        WholeFile::save(path, print::to_json(self)?.as_bytes())
    }
}
