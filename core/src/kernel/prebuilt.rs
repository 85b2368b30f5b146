//! Code for the CPU device that was built ahead of time.

use std::sync::{Arc, OnceLock};

use septum_lang::abi::CpuEntry;
use septum_lang::{CodeInfo, Isa};

/// The code of a module's kernels for one instruction set.
#[derive(Debug)]
pub struct Prebuilt {
    isa: Isa,
    entries: Vec<CpuEntry>,
    info_json: Option<&'static str>,
    /// A program uses few of the modules that it links, so this is read when it is first needed.
    infos: OnceLock<Option<Vec<Arc<CodeInfo>>>>,
}

impl Prebuilt {
    /// An entry point for each kernel, and what [`CodeInfo::list_to_json`] gave for them. Without
    /// that, the code counts as unchecked.
    pub fn new(isa: Isa, entries: Vec<CpuEntry>, info_json: Option<&'static str>) -> Self {
        Self {
            isa,
            entries,
            info_json,
            infos: OnceLock::new(),
        }
    }

    /// The instruction set that it needs.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The entry point of each kernel.
    pub fn entries(&self) -> &[CpuEntry] {
        &self.entries
    }

    /// What it was made with.
    pub fn info_json(&self) -> Option<&'static str> {
        self.info_json
    }

    /// What is known of the kernel at `index`, or `None` if that is in a form which this septum
    /// cannot read. The code must then not be run.
    pub fn info(&self, index: usize) -> Option<Arc<CodeInfo>> {
        let Some(json) = self.info_json else {
            return Some(Arc::default());
        };
        let infos = self.infos.get_or_init(|| {
            let list = CodeInfo::list_from_json(json)?;
            Some(list.into_iter().map(Arc::new).collect())
        });
        infos.as_ref()?.get(index).cloned()
    }
}
