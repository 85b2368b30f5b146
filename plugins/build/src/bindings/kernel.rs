//! The two structs that a kernel gets: a handle that launches it, and its named arguments.

use septum_lang::{Descriptor, Param, Source, Target};

use super::names;
use crate::unit::Unit;

pub(super) struct Kernel<'a> {
    /// `plugin.name`, without the `_TYPE` of a template.
    pub name: String,
    pub handle_name: String,
    pub args_name: String,
    descriptor: &'a Descriptor,
    is_template: bool,
    /// Whether it has its checks on every target.
    is_safe: bool,
    arguments: Vec<Argument<'a>>,
}

struct Argument<'a> {
    param: &'a Param,
    /// Whether its type is the `TYPE` of a template.
    is_generic: bool,
}

impl<'a> Kernel<'a> {
    /// The kernel at `index` in `unit`.
    pub fn new(plugin: &str, unit: &'a Unit, index: usize) -> Self {
        let descriptor = &unit.sources[0].kernels()[index];
        let short_name = match unit.types.first() {
            Some(ty) => &descriptor.name[..descriptor.name.len() - ty.len() - "_".len()],
            None => &descriptor.name,
        };

        let has_templates_type = |position: usize| {
            let mut instances = unit.sources.iter().zip(&unit.types);
            instances.all(|(source, ty)| {
                let param = source.kernels()[index].arguments().nth(position);
                param.is_some_and(|param| param.element.name() == ty)
            })
        };
        let arguments = descriptor
            .arguments()
            .enumerate()
            .map(|(position, param)| Argument {
                param,
                // With one type, `TYPE` cannot be told from that type's own name.
                is_generic: unit.types.len() > 1 && has_templates_type(position),
            });

        let is_safe = |source: &Source| {
            let is_native = Target::ALL
                .into_iter()
                .any(|target| source.is_native(target));
            !is_native && !source.kernels()[index].is_unchecked
        };

        let type_name = names::upper_camel_case(short_name);
        Self {
            name: format!("{plugin}.{short_name}"),
            handle_name: names::identifier(&type_name),
            args_name: names::identifier(&format!("{type_name}Args")),
            descriptor,
            is_template: !unit.types.is_empty(),
            is_safe: unit.sources.iter().all(is_safe),
            arguments: arguments.collect(),
        }
    }

    /// The handle, which a stage makes while it is prepared.
    pub fn handle(&self) -> String {
        let Self {
            name,
            handle_name,
            descriptor,
            ..
        } = self;
        let generics = if self.is_template { "<T>" } else { "" };
        let bounds = if self.is_template {
            "<T: __sdk::Number>"
        } else {
            ""
        };
        let element = if self.is_template { "T" } else { "()" };
        let full_name = if self.is_template {
            format!("&format!(\"{name}_{{}}\", T::NAME)")
        } else {
            format!("{name:?}")
        };
        let launch = self.launch();
        format!(
            "/// The kernel `{name}({descriptor})`.
#[derive(Debug, Clone, Copy)]
pub struct {handle_name}{generics}(__sdk::KernelRef, ::core::marker::PhantomData<{element}>);

impl{bounds} {handle_name}{generics} {{
    /// Asks for the kernel, which has no constants.
    pub fn new(setup: &mut __sdk::Setup<'_>) -> __sdk::Result<Self> {{
        Self::with_constants(setup, &__sdk::Constants::new())
    }}

    /// Asks for the kernel. Those of one source that get the same constants are compiled together.
    pub fn with_constants(
        setup: &mut __sdk::Setup<'_>,
        constants: &__sdk::Constants,
    ) -> __sdk::Result<Self> {{
        let kernel = setup.kernel_with({full_name}, constants)?;
        Ok(Self(kernel, ::core::marker::PhantomData))
    }}

{launch}}}
"
        )
    }

    /// The handle's method that queues the kernel.
    fn launch(&self) -> String {
        let args = format!("{}{}", self.args_name, self.args_generics("'_"));
        let list: String = self.arguments.iter().map(Argument::to_positional).collect();
        let signature = format!(
            "fn launch(&self, cx: __sdk::Context<'_>, grid: __sdk::Grid, args: {args}) \
             -> __sdk::Result<()>"
        );
        if self.is_safe {
            return format!(
                "    /// Queues the kernel.
    pub {signature} {{
        cx.launch_safe(self.0, grid, &[{list}])
    }}
"
            );
        }
        format!(
            "    /// Queues the kernel, which is `UNCHECKED`, or native on some target.
    ///
    /// # Safety
    ///
    /// As for `Context::launch`.
    #[allow(unsafe_code)]
    pub unsafe {signature} {{
        // SAFETY: the caller's duties are the same.
        unsafe {{ cx.launch(self.0, grid, &[{list}]) }}
    }}
"
        )
    }

    /// The struct with a field for each argument of a launch.
    pub fn args(&self) -> String {
        let Self {
            name, args_name, ..
        } = self;
        let generics = self.args_generics("'a");
        let fields: String = self.arguments.iter().map(Argument::to_field).collect();
        format!(
            "/// The arguments of `{name}`.
#[derive(Clone, Copy)]
pub struct {args_name}{generics} {{
{fields}}}
"
        )
    }

    /// Rust refuses a parameter that no field uses.
    fn args_generics(&self, lifetime: &str) -> String {
        let has_span = self
            .arguments
            .iter()
            .any(|argument| argument.param.kind.is_span());
        let has_generic = self.arguments.iter().any(|argument| argument.is_generic);
        match (has_span, has_generic) {
            (true, true) => format!("<{lifetime}, T>"),
            (true, false) => format!("<{lifetime}>"),
            (false, true) => "<T>".to_owned(),
            (false, false) => String::new(),
        }
    }
}

impl Argument<'_> {
    fn to_field(&self) -> String {
        let name = names::identifier(&self.param.name);
        let keyword = self.param.kind.keyword();
        let element = if self.is_generic {
            "T".to_owned()
        } else {
            names::identifier(self.param.element.name())
        };
        let ty = if self.param.kind.is_span() {
            format!("&'a dyn __sdk::SpanArgument<{element}>")
        } else {
            element
        };
        format!("    /// `{keyword}`\n    pub {name}: {ty},\n")
    }

    /// Its item in the list that `Context::launch` takes.
    fn to_positional(&self) -> String {
        let name = names::identifier(&self.param.name);
        if self.param.kind.is_span() {
            format!("args.{name}.to_argument(), ")
        } else {
            format!("__sdk::Argument::from(args.{name}),  ")
        }
    }
}
