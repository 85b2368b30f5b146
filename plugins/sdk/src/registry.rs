//! What plugins register besides kernels, and the registry that finds all of it by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use septum_core::lang::did_you_mean;
use septum_core::{Catalog, Module, Result, bail};

use crate::{Context, Parameters, Setup, Table};

/// Host code that launches kernels, as one step of a workflow.
///
/// ```
/// use septum_sdk::{Context, Output, Registry, Result, Setup, Stage, StageInfo, register};
///
/// struct Constant(Output<f32>, f32);
///
/// impl Stage for Constant {
///     fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
///         Ok(Self(setup.output("weight")?, setup.required("value")?))
///     }
///
///     fn run(&self, cx: Context<'_>) -> Result<()> {
///         cx.output(self.0, &cx.filled("weight", cx.rows(), self.1)?)
///     }
/// }
///
/// register!(StageInfo::new::<Constant>("demo.constant", "Adds `weight`", &["value"]));
/// assert_eq!(Registry::linked()?.stage("constant")?.parameters(), ["value"]);
/// # Ok::<(), septum_sdk::Error>(())
/// ```
pub trait Stage: Send + Sync + 'static {
    /// Reads the parameters, asks for columns and kernels, and promises the columns that it will add.
    fn prepare(setup: &mut Setup<'_>) -> Result<Self>
    where
        Self: Sized;

    /// Queues the work for one input. It may be called from several threads at once, and again for the same input.
    fn run(&self, cx: Context<'_>) -> Result<()>;
}

/// Makes a prepared stage.
pub(crate) type Prepare = dyn Fn(&mut Setup<'_>) -> Result<Box<dyn Stage>> + Sync;

/// A kind of stage, for [`register!`](crate::register).
#[derive(Clone, Copy)]
pub struct StageInfo {
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    pub(crate) parameters: &'static [&'static str],
    pub(crate) origin: &'static str,
    pub(crate) prepare: &'static Prepare,
    pub(crate) continues: bool,
}

impl StageInfo {
    /// The stage `S` as `plugin.name`, with a line about it and the names of the parameters that it may be given.
    pub const fn new<S: Stage>(
        name: &'static str,
        about: &'static str,
        parameters: &'static [&'static str],
    ) -> Self {
        fn prepare<S: Stage>(setup: &mut Setup<'_>) -> Result<Box<dyn Stage>> {
            Ok(Box::new(S::prepare(setup)?))
        }
        Self {
            name,
            about,
            parameters,
            origin: "",
            prepare: &prepare::<S>,
            continues: false,
        }
    }

    /// This stage as one that goes on with the work of its plugin's earlier steps, and so takes what it is not given
    /// from their `with`.
    #[doc(hidden)]
    pub const fn continuing(self) -> Self {
        Self {
            continues: true,
            ..self
        }
    }

    /// See [`StageInfo::continuing`].
    #[doc(hidden)]
    pub fn continues(&self) -> bool {
        self.continues
    }

    /// A line about what it does.
    pub fn about(&self) -> &str {
        self.about
    }

    /// The parameters that it may be given.
    pub fn parameters(&self) -> &[&str] {
        self.parameters
    }

    /// Prepares a stage of this kind.
    #[doc(hidden)]
    pub fn prepare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Stage>> {
        (self.prepare)(setup)
    }
}

/// A seeded maker of sample input, for [`register!`](crate::register).
#[derive(Clone, Copy)]
pub struct Generator {
    name: &'static str,
    parameters: &'static [&'static str],
    origin: &'static str,
    generate: fn(&Parameters, u64) -> Result<Table>,
}

impl Generator {
    /// `generate` as `plugin.name`. It takes some of `parameters` and a seed, and gives the same table for the same.
    pub const fn new(
        name: &'static str,
        parameters: &'static [&'static str],
        generate: fn(&Parameters, u64) -> Result<Table>,
    ) -> Self {
        Self {
            name,
            parameters,
            origin: "",
            generate,
        }
    }

    /// Makes a sample.
    pub fn generate(&self, parameters: &Parameters, seed: u64) -> Result<Table> {
        if let Some((name, _)) = parameters
            .iter()
            .find(|(name, _)| !self.parameters.contains(name))
        {
            let hint = did_you_mean(name, self.parameters);
            bail!(
                InvalidArgument,
                "generator `{}` has no parameter `{name}`{hint}",
                self.name
            );
        }
        (self.generate)(parameters, seed)
    }
}

/// A workflow file that a plugin carries, for [`register!`](crate::register).
#[derive(Debug, Clone, Copy)]
pub struct BuiltinWorkflow {
    name: &'static str,
    text: &'static str,
    origin: &'static str,
}

impl BuiltinWorkflow {
    /// The file with this text, which `septum run` knows as `name`.
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self {
            name,
            text,
            origin: "",
        }
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        self.text
    }
}

pub(crate) trait Registered: Copy {
    const KIND: &str;
    fn name_and_origin(&self) -> (&'static str, &'static str);
}

macro_rules! registered {
    ($($ty:ident $kind:literal),*) => {$(
        inventory::collect!($ty);

        impl Registered for $ty {
            const KIND: &str = $kind;

            fn name_and_origin(&self) -> (&'static str, &'static str) {
                (self.name, self.origin)
            }
        }

        impl $ty {
            /// Its name.
            pub fn name(&self) -> &'static str {
                self.name
            }

            /// Where it comes from, for people to read.
            pub fn origin(&self) -> &'static str {
                self.origin
            }

            #[doc(hidden)]
            pub const fn from_origin(self, origin: &'static str) -> Self {
                Self { origin, ..self }
            }
        }
    )*};
}

registered!(StageInfo "stage", Generator "generator", BuiltinWorkflow "built-in workflow");

#[derive(Clone)]
pub(crate) struct Named<T>(BTreeMap<&'static str, T>);

impl<T: Registered + inventory::Collect> Named<T> {
    fn linked() -> Result<Self> {
        let mut all: Vec<T> = inventory::iter::<T>.into_iter().copied().collect();
        all.sort_by_key(T::name_and_origin);
        let mut named = Self(BTreeMap::new());
        all.into_iter()
            .try_for_each(|item| named.add(item))
            .map(|()| named)
    }

    pub fn add(&mut self, item: T) -> Result<()> {
        let (name, origin) = item.name_and_origin();
        // A library that is named twice is the same library.
        if let Some((_, other)) = self
            .0
            .get(name)
            .map(T::name_and_origin)
            .filter(|known| !std::ptr::eq(known.0, name) || origin.starts_with("crate "))
        {
            bail!(
                Plugin,
                "{} `{name}` comes both from {other} and from {origin}; rename one",
                T::KIND
            );
        }
        self.0.insert(name, item);
        Ok(())
    }

    fn find(&self, name: &str) -> Result<T> {
        let all = self
            .0
            .iter()
            .filter(|(other, _)| other.split_once('.').is_some_and(|(_, own)| own == name));
        // As with kernels, septum's own plugins give way.
        let is_ours = |item: &T| septum_core::__private::is_built_in(item.name_and_origin().1);
        let are_all_ours = all.clone().all(|(_, item)| is_ours(item));
        let mut unqualified = all.filter(|(_, item)| are_all_ours || !is_ours(item));
        match (self.0.get(name), unqualified.next(), unqualified.next()) {
            (Some(item), ..) | (None, Some((_, item)), None) => Ok(*item),
            (None, Some((one, _)), Some((other, _))) => {
                bail!(
                    NotFound,
                    "`{name}` could be `{one}` or `{other}`; say which"
                )
            }
            _ => bail!(
                NotFound,
                "there is no {} `{name}`{}",
                T::KIND,
                did_you_mean(name, self.0.keys())
            ),
        }
    }
}

/// The kernels, stages, generators and workflows of some plugins, by name.
#[derive(Clone)]
pub struct Registry {
    kernels: Catalog,
    pub(crate) stages: Named<StageInfo>,
    generators: Named<Generator>,
    workflows: Named<BuiltinWorkflow>,
    pub(crate) libraries: Vec<std::path::PathBuf>,
}

impl Registry {
    /// What is linked into the program.
    pub fn linked() -> Result<Self> {
        let (stages, generators, workflows) =
            (Named::linked()?, Named::linked()?, Named::linked()?);
        Ok(Self {
            kernels: Catalog::linked()?,
            stages,
            generators,
            workflows,
            libraries: Vec::new(),
        })
    }

    /// Adds the kernels of a module.
    pub fn add_module(&mut self, module: impl Into<Arc<Module>>) -> Result<()> {
        self.kernels.add(module.into())
    }

    /// The kernels.
    pub fn kernels(&self) -> &Catalog {
        &self.kernels
    }

    /// The stage `plugin.name`.
    pub fn stage(&self, name: &str) -> Result<StageInfo> {
        self.stages.find(name)
    }

    /// Every stage, in the order of the names.
    pub fn stages(&self) -> impl Iterator<Item = &StageInfo> {
        self.stages.0.values()
    }

    /// The generator `plugin.name`.
    pub fn generator(&self, name: &str) -> Result<Generator> {
        self.generators.find(name)
    }

    /// The built-in workflow of this name.
    pub fn workflow(&self, name: &str) -> Result<BuiltinWorkflow> {
        self.workflows.find(name)
    }

    /// Every built-in workflow, in the order of the names.
    pub fn workflows(&self) -> impl Iterator<Item = &BuiltinWorkflow> {
        self.workflows.0.values()
    }
}
