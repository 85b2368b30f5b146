//! The kinds of work that a stream takes.

use std::sync::Arc;

use septum_lang::abi::MAX_GUARDS;

use super::capture::CapturedCommand;
use super::graph_part::GraphPart;
use crate::Result;
use crate::backend::Command;
use crate::kernel::PrintLog;
use crate::memory::BufferView;
use crate::order::Access;
use crate::status::KernelFailures;

pub(crate) type Callback = Box<dyn FnOnce() -> Result<()> + Send>;

/// What a command does.
pub(crate) enum Work<'a> {
    /// A launch, a copy or a fill.
    Device {
        command: &'a mut Command,
        /// How the kernel fails, if the command is a launch that can fail.
        fallible_kernel: Option<&'a Arc<KernelFailures>>,
        /// Its log, if the command is a launch that prints.
        print_log: Option<&'a PrintLog>,
    },
    /// Host code. It is taken out when it is queued, and else dropped once no lock is held.
    Callback(Option<Callback>),
    /// Another library queues its own work on the native stream.
    External(&'a mut dyn FnMut()),
    Graph(&'a GraphPart),
}

impl<'a> Work<'a> {
    /// A copy or a fill.
    pub fn transfer(command: &'a mut Command) -> Self {
        Self::Device {
            command,
            fallible_kernel: None,
            print_log: None,
        }
    }

    pub fn callback(callback: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self::Callback(Some(Box::new(callback)))
    }

    /// How many guards it can test, or `None` if it runs no kernels.
    #[inline]
    pub(super) fn max_guards(&self) -> Option<usize> {
        match self {
            Self::Device { command, .. } => {
                matches!(command, Command::Launch(_)).then_some(MAX_GUARDS)
            }
            Self::Graph(_) => Some(1),
            Self::Callback(_) | Self::External(_) => None,
        }
    }

    /// The most status records that it takes.
    #[inline]
    pub(super) fn max_records(&self) -> usize {
        match self {
            Self::Graph(graph) => graph.fallible_kernels.len(),
            Self::Device { .. } | Self::Callback(_) | Self::External(_) => 1,
        }
    }

    /// A copy for the graph that is being recorded.
    #[cold]
    pub(super) fn capture(&self, label: &'static str, accesses: &[Access]) -> CapturedCommand {
        // SAFETY: the caller of `enqueue` holds each of these buffers.
        let retain = |access| unsafe { BufferView::retain(access) };
        let mut captured = CapturedCommand {
            label,
            command: None,
            fallible_kernel: None,
            accesses: accesses.to_vec(),
            _buffers: accesses.iter().map(retain).collect(),
        };
        if let Self::Device {
            command,
            fallible_kernel,
            print_log: None,
        } = self
        {
            captured.command = Some((**command).clone());
            captured.fallible_kernel = fallible_kernel.cloned();
        }
        captured
    }
}
