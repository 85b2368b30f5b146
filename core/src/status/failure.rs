//! Reads why a launch has failed from its record.

use std::sync::Arc;

use septum_lang::abi::{FAULT_WORD, RECORD_WORDS};
use septum_lang::{CodeInfo, Descriptor};

use super::command::CommandStatus;
use super::record::NO_INDEX;
use crate::Cause;

/// The ways in which a kernel can fail: the errors that it declares, and the checks in its code.
#[derive(Debug)]
pub(crate) struct KernelFailures {
    descriptor: Arc<Descriptor>,
    info: Arc<CodeInfo>,
}

impl KernelFailures {
    /// `None` for a kernel whose launches need no record.
    pub fn of(descriptor: &Arc<Descriptor>, info: &Arc<CodeInfo>) -> Option<Self> {
        let needs_record =
            !descriptor.failures.is_empty() || info.can_fault() || !info.prints.is_empty();
        needs_record.then(|| Self {
            descriptor: descriptor.clone(),
            info: info.clone(),
        })
    }

    /// What `record`, which shows a failure, says of it.
    pub(super) fn cause(&self, status: &CommandStatus, record: &[u32; RECORD_WORDS]) -> Cause {
        // A thread stops at its fault, so only an error up to that item is sure to be raised on
        // every device. At the same item the error says more: it names the bad data.
        let fault = self.info.fault(record);
        let last_index = fault.as_ref().map_or(NO_INDEX - 1, |fault| fault.item);
        let declared = record[1..FAULT_WORD].iter().zip(&self.descriptor.failures);
        let raised = declared.filter(|&(&index, _)| index <= last_index);
        if let Some((&index, failure)) = raised.min_by_key(|&(&index, _)| index) {
            return Cause {
                index: Some(index),
                ..status.failure(failure.message.clone())
            };
        }

        match fault {
            Some(fault) => {
                let cause = status.failure(fault.to_string());
                Cause {
                    index: Some(fault.item),
                    fault: Some(fault),
                    ..cause
                }
            }
            None => Cause {
                index: Some(0),
                ..status.failure("its status record holds no reason".to_owned())
            },
        }
    }
}
