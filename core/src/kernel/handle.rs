//! A loaded kernel, with all that a launch of it needs at hand.

use std::sync::Arc;

use septum_lang::{CodeInfo, Descriptor, Layout, Scalar};

use super::variant::Variant;
use crate::backend::LoadedKernel;
use crate::names::Name;
use crate::status::KernelFailures;

/// A kernel that is loaded on a device, with its constants. Clones share it.
#[derive(Debug, Clone)]
pub struct Kernel {
    pub(super) inner: Arc<KernelInner>,
    pub(super) variant: Variant,
}

#[derive(Debug)]
pub(super) struct KernelInner {
    pub device_id: u64,
    pub name: Name,
    pub descriptor: Arc<Descriptor>,
    pub loaded: LoadedKernel,
    pub block_size: u32,
    /// One for each of the descriptor's parameters.
    pub params: Vec<ParamInfo>,
    /// How many of the parameters are not constants.
    pub argument_count: usize,
    /// `None` if it cannot fail.
    pub failures: Option<Arc<KernelFailures>>,
    pub is_rust: bool,
}

/// What a launch needs to know of a parameter, worked out once.
#[derive(Debug, Clone, Copy)]
pub(super) struct ParamInfo {
    pub layout: Layout,
    /// Of one element.
    pub size_bytes: usize,
    /// A power of two.
    pub align_bytes: usize,
    /// Its value, if it is a `CONSTANT`.
    pub constant: Option<Scalar>,
}

impl Kernel {
    /// Its qualified name.
    pub fn name(&self) -> &str {
        self.inner.name.as_str()
    }

    /// Whether it cannot leave its spans, which holds unless it is `UNCHECKED`, or native on this
    /// device. [`Stream::launch_safe`](crate::Stream::launch_safe) takes such a kernel.
    pub fn is_safe(&self) -> bool {
        self.is_rust() || self.info().is_checked
    }

    /// Whether a launch has nothing to report: the kernel cannot fail, and does not print.
    pub fn is_silent(&self) -> bool {
        self.inner.failures.is_none() && self.info().prints.is_empty()
    }

    /// Whether it is a Rust function, and has no source.
    pub fn is_rust(&self) -> bool {
        self.inner.is_rust
    }

    /// What is known of its code on this device.
    pub fn info(&self) -> &CodeInfo {
        &self.inner.loaded.info
    }

    /// Its signature.
    pub fn descriptor(&self) -> &Descriptor {
        &self.inner.descriptor
    }
}
