//! Runs the kernels of one source in the interpreter and on a device, and finds where they differ.

use std::fmt::LowerHex;

use septum_core::lang::{FaultKind, Interpreter, Source, Stopped};
use septum_core::options::Form;
use septum_core::{
    Device, Error, ErrorKind, Grid, Kernel, Module, Origin, Result, Stream, catch_panic,
};

use super::generate::{Dialect, RandomKernel, Shape, source_text};
use super::inputs::{ITEMS, Inputs, Launch, Outputs, PLANE_WIDTH, ROW_LEN};
use crate::fixture::launch;

/// What became of one kernel.
pub(super) struct Comparison {
    pub kernel: RandomKernel,
    /// Whether it faults in the interpreter.
    pub has_fault: bool,
    /// Whether it has run in lanes too.
    pub is_widened: bool,
    /// How the device differs, if it does.
    pub mismatch: Option<String>,
}

/// Compares each of `kernels`, which are compiled together.
pub(super) fn compare(
    stream: &Stream,
    kernels: &[RandomKernel],
    dialect: Dialect,
) -> Result<Vec<Comparison>> {
    let compiled = catch_panic(|| Compiled::new(stream.device(), kernels, dialect));
    let refusal = match compiled {
        Ok(Ok(compiled)) => return compiled.compare_all(stream, kernels),
        Ok(Err(error)) if error.kind() == ErrorKind::Unsupported => return Err(error),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic.to_string(),
    };

    if let [kernel] = kernels {
        return Ok(vec![Comparison {
            kernel: kernel.clone(),
            has_fault: false,
            is_widened: false,
            mismatch: Some(format!("it does not compile: {refusal}")),
        }]);
    }
    // Halving finds the kernels that are to blame, and lets the others run.
    let (first, second) = kernels.split_at(kernels.len() / 2);
    let mut comparisons = compare(stream, first, dialect)?;
    comparisons.extend(compare(stream, second, dialect)?);
    Ok(comparisons)
}

/// A source that is ready to run.
struct Compiled {
    text: String,
    interpreter: Interpreter,
    /// Each of these must agree with the interpreter.
    builds: Vec<Build>,
}

/// A source's kernels, as a compiler has made them.
struct Build {
    description: &'static str,
    kernels: Vec<Kernel>,
    launch: Launch,
}

impl Compiled {
    fn new(device: &Device, kernels: &[RandomKernel], dialect: Dialect) -> Result<Self> {
        let plugin = format!("random_{}_{}", kernels[0].seed, kernels.len());
        let text = source_text(kernels, dialect);
        let interpreter = Source::from_text(&format!("{plugin}.c"), &text)?.interpreter()?;

        let loaded = load(device, &plugin, &text, kernels)?;
        let in_form = |description, form| Build {
            description,
            kernels: loaded.iter().map(|kernel| kernel.with_form(form)).collect(),
            launch: Stream::launch_safe,
        };
        let mut builds = vec![in_form("the device", Form::Scalar)];
        if loaded.iter().any(|kernel| kernel.info().has_forms()) {
            builds.push(in_form("lanes", Form::Lanes));
            builds.push(in_form("the compiler's choice of forms", Form::Auto));
        }
        if dialect == Dialect::PlainC {
            let native_text = format!("#pragma septum native\n{text}");
            builds.push(Build {
                description: "the native source",
                kernels: load(device, &format!("{plugin}_native"), &native_text, kernels)?,
                // A kernel in plain C takes no risks, so it stays inside its spans.
                launch,
            });
        }
        Ok(Self {
            text,
            interpreter,
            builds,
        })
    }

    fn compare_all(&self, stream: &Stream, kernels: &[RandomKernel]) -> Result<Vec<Comparison>> {
        let comparisons = kernels.iter().enumerate().map(|(position, kernel)| {
            self.compare_one(stream, kernel, position)
                .map_err(|error| error.context(format_args!("seed {}", kernel.seed)))
        });
        comparisons.collect()
    }

    fn compare_one(
        &self,
        stream: &Stream,
        kernel: &RandomKernel,
        position: usize,
    ) -> Result<Comparison> {
        let inputs = Inputs::new(kernel.seed);
        let (grid, block_size) = match kernel.shape {
            Shape::Items => (Grid::items(ITEMS as usize), 1),
            Shape::Plane => {
                let height = ITEMS / PLANE_WIDTH;
                (Grid::items_2d(PLANE_WIDTH as usize, height as usize), 1)
            }
            Shape::Blocks {
                block_size,
                launched,
            } => (Grid::blocks(launched), block_size),
        };

        let mut arguments = inputs.interpreter_arguments();
        let stopped = self
            .interpreter
            .run(&kernel.name, &mut arguments, block_size);
        let expected = Outputs::of_arguments(&arguments);

        let mut mismatches = Vec::new();
        for build in &self.builds {
            let buffers = inputs.queue(stream, &build.kernels[position], grid, build.launch)?;
            let mismatch = match (&stopped, stream.take_error()?) {
                (None, None) => first_difference(&expected, &buffers.read(stream)?),
                (None, Some(error)) => Some(format!("it fails, and should not: {error}")),
                (Some(stopped), Some(error)) if is_same_fault(stopped, &error) => None,
                (Some(stopped), error) => Some(self.wrong_failure(stopped, error)),
            };
            mismatches.extend(mismatch.map(|text| format!("with {}, {text}", build.description)));
        }
        Ok(Comparison {
            kernel: kernel.clone(),
            has_fault: stopped.is_some(),
            is_widened: self.builds[0].kernels[position].info().has_forms(),
            mismatch: (!mismatches.is_empty()).then(|| mismatches.join("\n")),
        })
    }

    fn wrong_failure(&self, expected: &Stopped, error: Option<Error>) -> String {
        let found = match error {
            Some(error) => {
                let item = error.cause().and_then(|cause| cause.index);
                format!("it fails at item {item:?} with \"{error}\"")
            }
            None => "it does not fail".to_owned(),
        };
        let statement = match expected {
            Stopped::Fault { line, .. } => self.text.lines().nth(line.saturating_sub(1) as usize),
            Stopped::Fail { .. } => None,
        };
        let statement = statement.unwrap_or_default().trim();
        format!("{found}, but the interpreter has {expected:?} at `{statement}`")
    }
}

fn load(
    device: &Device,
    plugin: &str,
    text: &str,
    kernels: &[RandomKernel],
) -> Result<Vec<Kernel>> {
    let source = Source::from_text(&format!("{plugin}.c"), text)?;
    device.register(Module::new(plugin, Origin::Text, source)?)?;
    let load_one = |kernel: &RandomKernel| device.kernel(&format!("{plugin}.{}", kernel.name));
    kernels.iter().map(load_one).collect()
}

fn is_same_fault(expected: &Stopped, error: &Error) -> bool {
    let Stopped::Fault {
        line,
        kind,
        item,
        index,
        ..
    } = expected
    else {
        // No random kernel has a `FAIL`.
        return false;
    };
    let message = error.to_string();
    let has_index = matches!(kind, FaultKind::Index { .. });
    error
        .cause()
        .is_some_and(|cause| cause.index == Some(*item))
        && message.contains(&format!(":{line}:"))
        && (!has_index || message.contains(&format!("index {index} ")))
}

fn first_difference(expected: &Outputs, found: &Outputs) -> Option<String> {
    let in_out = difference(&expected.out, &found.out, |item| {
        format!("`out` of item {item}")
    });
    let in_rows = difference(&expected.rows, &found.rows, |at| {
        format!("`rows[{at}]`, in row {},", at / ROW_LEN as usize)
    });
    let in_totals = difference(&expected.totals, &found.totals, |at| {
        format!("`totals[{at}]`")
    });
    in_out.or(in_rows).or(in_totals)
}

fn difference<T: PartialEq + LowerHex>(
    expected: &[T],
    found: &[T],
    describe: fn(usize) -> String,
) -> Option<String> {
    let mut wrong = (0..expected.len()).filter(|&at| expected[at] != found[at]);
    let first = wrong.next()?;
    Some(format!(
        "{} is {:#x}, but {:#x} in the interpreter; {} more elements differ",
        describe(first),
        found[first],
        expected[first],
        wrong.count()
    ))
}
