//! A workflow file, with everything checked that needs no input.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_core::lang::did_you_mean;
use septum_core::text::TextFile;
use septum_core::{Error, ErrorKind, Result, bail};
use septum_sdk::{Generator, Parameters, Registry, StageInfo};

use crate::definition::{self, At, Definition, Step, VERSION, Value};
use crate::kernel_step::BareKernel;

/// A checked workflow file, with the plugins that it names. Clones share it.
///
/// A workflow is trusted code, like the plugins that it names: it must give each kernel and stage, built-in ones too,
/// columns that keep it inside its spans.
#[derive(Clone)]
pub struct Workflow(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub file: TextFile,
    pub definition: Definition,
    pub registry: Registry,
    /// One for each step.
    pub actions: Vec<Action>,
    is_builtin: bool,
}

pub(crate) enum Action {
    Stage(StageInfo),
    Kernel(BareKernel),
}

/// A parameter that a workflow declares.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its value when a run sets none.
    pub default: Option<String>,
    /// Whether a run must set it.
    pub required: bool,
    /// What it does.
    pub help: String,
}

/// What a workflow runs on when it has no input.
#[non_exhaustive]
pub enum Sample {
    /// A generator, and the parameters for it.
    Generated(Generator, Parameters),
    /// A file.
    File(PathBuf),
}

impl Workflow {
    /// The built-in workflow of this name, or else the file.
    pub fn find(name: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        let path = name.as_ref();
        let name = path.to_string_lossy();
        match registry.workflow(&name) {
            Ok(builtin) => Self::load(TextFile::new(&name, builtin.text()), registry, true),
            Err(_) if path.is_dir() => Self::from_file(path.join("workflow.toml"), registry),
            Err(unknown) if !path.exists() && !name.contains(['.', '/']) => Err(unknown),
            Err(_) => Self::from_file(path, registry),
        }
    }

    /// Reads a file. The paths in it start at its folder.
    pub fn from_file(path: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        let path = path.as_ref();
        if path.extension().is_some_and(|ending| {
            ["c", "cpp", "cc", "cxx", "so"]
                .iter()
                .any(|other| ending == *other)
        }) {
            let name = path.display();
            bail!(
                InvalidArgument,
                "`{name}` is a plugin; to run it, write a workflow file with the lines `plugins = [\"{name}\"]` and \
                 `steps = [{{ kernel = \"NAME\" }}]`"
            );
        }
        Self::load(TextFile::read(path)?, registry, false)
    }

    /// Reads a text, which messages call `name`.
    pub fn from_text(name: &str, text: &str, registry: &Registry) -> Result<Self> {
        Self::load(TextFile::new(name, text), registry, false)
    }

    /// The JSON Schema of workflow files.
    pub fn json_schema() -> String {
        format!("{:#}", schemars::schema_for!(Definition).as_value())
    }

    fn load(file: TextFile, registry: &Registry, is_builtin: bool) -> Result<Self> {
        let refuse = |fault: toml::de::Error| {
            let is_choice = [
                "unknown field `backend`",
                "unknown variant `cuda`",
                "unknown variant `opencl`",
            ];
            let is_choice = is_choice
                .iter()
                .any(|start| fault.message().starts_with(start));
            let hint = if is_choice {
                "; the configuration picks the backend, as with `-c cuda`"
            } else {
                ""
            };
            let offset = fault.span().map(|span| span.start);
            file.error(
                ErrorKind::InvalidInput,
                offset,
                format_args!("{}{hint}", fault.message()),
            )
        };
        // A newer file may have keys that this version would call misspelt.
        let version = file
            .text()
            .parse::<toml::Table>()
            .map_err(refuse)?
            .get("version")
            .and_then(toml::Value::as_integer);
        if let Some(version) = version.filter(|version| !(1..=VERSION.into()).contains(version)) {
            bail!(
                Unsupported,
                "{}: this septum reads workflows of version {VERSION}, not {version}",
                file.name()
            );
        }
        let mut definition: Definition = toml::from_str(file.text()).map_err(refuse)?;
        definition.add_default_output();
        let mut registry = registry.clone();
        for plugin in &definition.plugins {
            registry
                .load(file.resolve(&**plugin))
                .map_err(|error| error.context(file.place(plugin.offset())))?;
        }
        let mut loaded = Loaded {
            file,
            definition,
            registry,
            actions: Vec::new(),
            is_builtin,
        };
        loaded.actions = loaded
            .definition
            .steps
            .iter()
            .map(|step| loaded.action(step))
            .collect::<Result<_>>()?;
        loaded.check_parameters()?;
        let workflow = Self(Arc::new(loaded));
        workflow.sample()?;
        Ok(workflow)
    }

    /// The built-in name, or the file's path.
    pub fn name(&self) -> &str {
        self.0.file.name()
    }

    /// The file's own line about itself.
    pub fn description(&self) -> &str {
        &self.0.definition.description
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        self.0.file.text()
    }

    /// What the workflow was loaded with, and the plugins that it names.
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// The parameters that it declares.
    pub fn parameters(&self) -> Vec<Parameter> {
        let parameter = |(name, declared): (&String, &At<definition::Declared>)| {
            let definition::Details {
                default,
                required,
                help,
            } = &(**declared).0;
            Parameter {
                name: name.clone(),
                default: default.as_ref().map(Value::literal),
                required: *required,
                help: help.clone(),
            }
        };
        self.0.definition.parameters.iter().map(parameter).collect()
    }

    /// `given` and the defaults. An unknown parameter, or a required one that is missing, is an error.
    pub fn complete(&self, given: &Parameters) -> Result<Parameters> {
        let declared = self.parameters();
        if let Some((name, _)) = given
            .iter()
            .find(|(name, _)| !self.0.definition.parameters.contains_key(*name))
        {
            let hint = did_you_mean(name, self.0.definition.parameters.keys());
            let place = if self.0.is_builtin {
                ""
            } else {
                " in its `[parameters]`"
            };
            bail!(
                InvalidArgument,
                "workflow `{}` has no parameter `{name}`{place}{hint}",
                self.name()
            );
        }
        let (mut all, mut missing) = (given.clone(), Vec::new());
        for parameter in declared
            .iter()
            .filter(|parameter| given.text(&parameter.name).is_none())
        {
            match &parameter.default {
                Some(default) => all.set(&parameter.name, default),
                None if parameter.required => missing.push(format!("`{}`", parameter.name)),
                None => {}
            }
        }
        if !missing.is_empty() {
            let plural = if missing.len() > 1 { "s" } else { "" };
            bail!(
                InvalidArgument,
                "workflow `{}` needs the parameter{plural} {}",
                self.name(),
                missing.join(" and ")
            );
        }
        Ok(all)
    }

    /// The names of the tables that a run with these parameters gives.
    pub fn output_names(&self, parameters: &Parameters) -> Result<Vec<String>> {
        let (parameters, mut names) = (self.complete(parameters)?, Vec::new());
        for (name, output) in &self.0.definition.outputs {
            crate::plan::check_table_name(name)
                .map_err(|error| self.0.at(output.offset(), &error))?;
            names.extend(
                crate::plan::is_on(&self.0, output.when.as_ref(), &parameters)?
                    .then(|| name.clone()),
            );
        }
        Ok(names)
    }

    /// The side tables that it declares, each with its default file.
    pub fn side_tables(&self) -> Vec<(String, Option<PathBuf>)> {
        let tables = self.0.definition.tables.iter();
        tables
            .map(|(name, table)| {
                (
                    name.clone(),
                    table.path.as_ref().map(|path| self.0.file.resolve(path)),
                )
            })
            .collect()
    }

    /// Its sample, and the parameters that suit it.
    pub fn sample(&self) -> Result<Option<(Sample, Parameters)>> {
        let Some(sample) = &self.0.definition.sample else {
            return Ok(None);
        };
        let texts = |values: &indexmap::IndexMap<String, Value>| {
            values.iter().fold(Parameters::new(), |all, (name, value)| {
                all.with(name, value.literal())
            })
        };
        let source = match (&sample.generator, &sample.file) {
            (Some(name), None) => self
                .0
                .registry
                .generator(name)
                .map(|found| Sample::Generated(found, texts(&sample.with))),
            (None, Some(file)) => Ok(Sample::File(self.0.file.resolve(file))),
            _ => Err(Error::new(
                ErrorKind::InvalidInput,
                "a sample has either a `generator` or a `file`",
            )),
        };
        Ok(Some((
            source.map_err(|error| self.0.at(sample.offset(), &error))?,
            texts(&sample.parameters),
        )))
    }
}

impl std::fmt::Debug for Workflow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Workflow").field(&self.name()).finish()
    }
}

impl Loaded {
    /// Puts the file and line before an error. Nobody can mend a line of a built-in workflow, so that is left out.
    pub fn at(&self, offset: usize, error: &Error) -> Error {
        if self.is_builtin {
            error.clone()
        } else {
            error.context(self.file.place(offset))
        }
    }

    /// Puts the step before an error, likewise.
    pub fn in_step(&self, index: usize, error: &Error) -> Error {
        let offset = self.definition.steps[index].offset();
        if self.is_builtin {
            error.clone()
        } else {
            self.at(
                offset,
                &error.context(format_args!("step `{}`", self.step_name(index))),
            )
        }
    }

    pub fn step_name(&self, index: usize) -> &str {
        let step = &self.definition.steps[index];
        step.name
            .as_ref()
            .or(step.stage.as_deref())
            .or(step.kernel.as_deref())
            .map_or("", String::as_str)
    }

    fn refuse<T>(&self, offset: usize, message: impl std::fmt::Display) -> Result<T> {
        Err(self
            .file
            .error(ErrorKind::InvalidInput, Some(offset), message))
    }

    fn action(&self, step: &At<Step>) -> Result<Action> {
        let kernel_keys = [
            step.into.as_ref().map(At::offset),
            step.rows.as_ref().map(At::offset),
            step.count.as_ref().map(At::offset),
        ];
        match (
            &step.stage,
            &step.kernel,
            kernel_keys.into_iter().flatten().next(),
        ) {
            (Some(_), None, Some(offset)) => {
                self.refuse(offset, "`into`, `rows` and `count` are for a `kernel` step")
            }
            (Some(name), None, None) => self
                .registry
                .stage(name)
                .map(Action::Stage)
                .map_err(|error| self.at(name.offset(), &error)),
            (None, Some(name), _) => match BareKernel::new(name, step, &self.registry) {
                Err(error)
                    if error.kind() == ErrorKind::NotFound && self.registry.stage(name).is_ok() =>
                {
                    self.refuse(
                        name.offset(),
                        format!("`{0}` is a stage; write `stage = \"{0}\"`", **name),
                    )
                }
                Err(error)
                    if error.kind() == ErrorKind::NotFound
                        && self.definition.plugins.is_empty() =>
                {
                    let error = Error::new(
                        error.kind(),
                        format!("{error} (the file has no `plugins = [\"FILE.c\"]`)"),
                    );
                    Err(self.at(name.offset(), &error))
                }
                kernel => kernel
                    .map(Action::Kernel)
                    .map_err(|error| self.at(name.offset(), &error)),
            },
            _ => self.refuse(step.offset(), "a step has either a `stage` or a `kernel`"),
        }
    }

    /// Refuses a key that its step does not take, a `$NAME` that is not declared, and a parameter with no effect.
    fn check_parameters(&self) -> Result<()> {
        let declared = &self.definition.parameters;
        let mut used = BTreeSet::new();
        let mut values: Vec<(usize, Value)> = Vec::new();
        for (step, action) in self.definition.steps.iter().zip(&self.actions) {
            let (name, mut keys) = match action {
                Action::Stage(stage) => (
                    stage.name(),
                    stage
                        .parameters()
                        .iter()
                        .map(|&key| key.to_owned())
                        .collect(),
                ),
                Action::Kernel(kernel) => (kernel.name(), kernel.keys()),
            };
            let known = keys.clone();
            for (key, value) in &step.with {
                for (key, part) in value.flattened(key) {
                    if !known.contains(&key) {
                        return self.refuse(
                            value.offset(),
                            format!(
                                "`{name}` has no parameter `{key}`{}",
                                did_you_mean(&key, &known)
                            ),
                        );
                    }
                    keys.retain(|other| *other != key);
                    values.push((value.offset(), part));
                }
            }
            used.extend(keys.iter().map(|key| unbound_name(key).to_owned()));
            values.extend(
                step.when
                    .iter()
                    .chain(&step.rows)
                    .map(|value| (value.offset(), (**value).clone())),
            );
        }
        let switches = self
            .definition
            .outputs
            .values()
            .filter_map(|output| output.when.as_ref());
        values.extend(switches.map(|value| (value.offset(), (**value).clone())));
        for (offset, value) in values {
            let mut named = Vec::new();
            value.text(&mut |name| Some(name.to_owned()).inspect(|name| named.push(name.clone())));
            if let Some(name) = named.iter().find(|name| !declared.contains_key(*name)) {
                return self.refuse(
                    offset,
                    format!(
                        "`[parameters]` has no `{name}`{}",
                        did_you_mean(name, declared.keys())
                    ),
                );
            }
            used.extend(named);
        }
        match declared.iter().find(|(name, _)| !used.contains(*name)) {
            Some((name, place)) => {
                let hint = did_you_mean(name, &used);
                self.refuse(
                    place.offset(),
                    format!(
                        "no step uses the parameter `{name}` (in `with` it is \"${name}\"){hint}"
                    ),
                )
            }
            None if self.actions.is_empty() => self.refuse(0, "a workflow needs at least one step"),
            None => Ok(()),
        }
    }
}

/// The workflow's parameter that stands in for a key which `with` leaves out. A struct's field goes by its own name.
pub(crate) fn unbound_name(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}
