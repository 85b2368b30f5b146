//! Stages: host code that launches kernels, as one step of a workflow.

use septum_core::Result;

use crate::{Context, Setup};

/// Host code that launches kernels, as one step of a workflow.
///
/// ```
/// use septum_sdk::{Context, Output, Result, Setup, Stage, StageInfo, register};
///
/// struct Constant {
///     weight: Output<f32>,
///     value: f32,
/// }
///
/// impl Stage for Constant {
///     fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
///         Ok(Self {
///             weight: setup.output("weight")?,
///             value: setup.required("value")?,
///         })
///     }
///
///     fn run(&self, cx: Context<'_>) -> Result<()> {
///         let weights = cx.filled("weight", cx.rows(), self.value)?;
///         cx.output(self.weight, &weights)
///     }
/// }
///
/// register!(StageInfo::new::<Constant>("demo.constant", "Adds `weight`", &["value"]));
/// ```
pub trait Stage: Send + Sync + 'static {
    /// Reads the parameters, asks for columns and kernels, and promises the columns that it will
    /// add.
    fn prepare(setup: &mut Setup<'_>) -> Result<Self>
    where
        Self: Sized;

    /// Queues the work for one input. It may be called from several threads at once, and again for
    /// the same input.
    fn run(&self, cx: Context<'_>) -> Result<()>;
}

/// A function that makes a prepared stage.
pub type PrepareStage = dyn Fn(&mut Setup<'_>) -> Result<Box<dyn Stage>> + Sync;

/// A kind of stage, for [`register!`](crate::register).
#[derive(Clone, Copy)]
pub struct StageInfo {
    name: &'static str,
    about: &'static str,
    parameters: &'static [&'static str],
    prepare: &'static PrepareStage,
    continues: bool,
    expressions: &'static [&'static str],
}

impl StageInfo {
    /// The stage `S` as `plugin.name`, with a line about it and the names of the parameters that it
    /// may be given.
    pub const fn new<S: Stage>(
        name: &'static str,
        about: &'static str,
        parameters: &'static [&'static str],
    ) -> Self {
        fn prepare<S: Stage>(setup: &mut Setup<'_>) -> Result<Box<dyn Stage>> {
            Ok(Box::new(S::prepare(setup)?))
        }
        Self::from_fn(name, about, parameters, &prepare::<S>)
    }

    /// Like [`StageInfo::new`], for a stage that `prepare` makes, and whose type need not be known.
    pub const fn from_fn(
        name: &'static str,
        about: &'static str,
        parameters: &'static [&'static str],
        prepare: &'static PrepareStage,
    ) -> Self {
        Self {
            name,
            about,
            parameters,
            prepare,
            continues: false,
            expressions: &[],
        }
    }

    /// This stage as one that continues the work of its plugin's earlier steps.
    ///
    /// A parameter that its own step does not give is then taken from the `with` of those steps,
    /// back to the first stage that continues no other. So an algorithm of several stages has its
    /// parameters written once.
    #[must_use]
    pub const fn continuing(self) -> Self {
        Self {
            continues: true,
            ..self
        }
    }

    /// This stage as one whose `parameters` are expressions. A parameter of the workflow that one of
    /// them names then counts as used.
    #[must_use]
    pub const fn with_expressions(self, parameters: &'static [&'static str]) -> Self {
        Self {
            expressions: parameters,
            ..self
        }
    }

    /// The parameters that are [expressions](StageInfo::with_expressions).
    pub fn expressions(&self) -> &'static [&'static str] {
        self.expressions
    }

    /// Whether it was made [`continuing`](StageInfo::continuing).
    pub fn continues(&self) -> bool {
        self.continues
    }

    /// Its name, `plugin.name`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// A line about what it does.
    pub fn about(&self) -> &'static str {
        self.about
    }

    /// The parameters that it may be given.
    pub fn parameters(&self) -> &'static [&'static str] {
        self.parameters
    }

    /// Prepares a stage of this kind.
    pub fn prepare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Stage>> {
        (self.prepare)(setup)
    }
}
