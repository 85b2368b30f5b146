//! Helpers, calls of them, and kernels.

use super::lanes::ActiveLanes;
use super::scope::{Scope, Symbol};
use super::types::require_complete;
use super::{Body, Checker, Qualified};
use crate::diagnostic::{Result, Span, error};
use crate::ir::{
    self, Block, Expr, FunctionId, Initial, StatementKind, Storage, Type, VariableId, can_complete,
};
use crate::parse::ast::{self, Derived, Name, TypeName};
use crate::{ElementType, Param, ScalarType};

/// A helper's body is checked when it is first needed, so most of the library never is.
pub(super) struct Helper<'a> {
    syntax: &'a ast::Function,
    is_library: bool,
    progress: Progress,
}

#[derive(Clone, Copy)]
enum Progress {
    Waiting,
    Started,
    Done(CheckedHelper),
}

#[derive(Clone, Copy)]
pub(super) struct CheckedHelper {
    pub id: FunctionId,
    /// Whether it has one more parameter, for its caller's active lanes.
    takes_active_lanes: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn declare_helper(&mut self, syntax: &'a ast::Function) -> Result<()> {
        self.helpers.push(Helper {
            syntax,
            is_library: self.body.is_library,
            progress: Progress::Waiting,
        });
        self.declare(&syntax.name, Symbol::Helper(self.helpers.len() - 1))
    }

    /// `call` is blamed if the helper is its own caller.
    pub(super) fn helper(&mut self, index: usize, call: Span) -> Result<CheckedHelper> {
        let Helper {
            syntax,
            is_library,
            progress,
        } = self.helpers[index];
        match progress {
            Progress::Done(checked) => return Ok(checked),
            Progress::Started => {
                let message = format!(
                    "`{}` calls itself, and a kernel has no recursion",
                    syntax.name.text
                );
                let help = "use a loop, with an array as its stack";
                return Err(error(call, message).help(help).or_native());
            }
            Progress::Waiting => self.helpers[index].progress = Progress::Started,
        }

        let body = Body {
            is_library,
            active_lanes: ActiveLanes::callers(),
            ..Body::default()
        };
        let checked = self.in_function(body, |checker| checker.helper_definition(syntax))?;
        self.helpers[index].progress = Progress::Done(checked);
        Ok(checked)
    }

    /// The type of the expression that is the whole body of `syntax`, after the items `earlier`.
    pub fn type_of_only_statement(
        &mut self,
        earlier: &'a [ast::Item],
        syntax: &ast::Function,
    ) -> Result<ScalarType> {
        self.declare_items(earlier)?;
        let (Some(Derived::Function(params)), [statement]) =
            (syntax.declarator.steps.last(), syntax.body.as_slice())
        else {
            return Err(error(syntax.end, "this is not one expression"));
        };
        let no_number = || error(statement.span, "this does not give a number");
        let ast::StatementKind::Expr(expr) = &statement.kind else {
            return Err(no_number());
        };

        let value = self.in_function(Body::default(), |checker| {
            for param in params {
                checker.param(param)?;
            }
            checker.value(expr)
        })?;
        match value.ty {
            Type::Number(number) => Ok(number.scalar().unwrap_or(ScalarType::U8)),
            _ => Err(no_number()),
        }
    }

    fn in_function<T>(
        &mut self,
        mut body: Body<'a>,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        body.scopes.push(Scope::default());
        let outer = std::mem::replace(&mut self.body, body);
        let result = check(self);
        self.body = outer;
        result
    }

    fn helper_definition(&mut self, syntax: &ast::Function) -> Result<CheckedHelper> {
        let name = &syntax.name;
        let Some((Derived::Function(declared), steps)) = syntax.declarator.steps.split_last()
        else {
            unreachable!("the parser takes only that as a function");
        };
        let base = self.base_type(&syntax.specifiers)?;
        let result_type = self.derive(base, steps, name.span)?.ty;
        if result_type.element().is_some() {
            return Err(
                error(name.span, "a helper cannot return an array").help("wrap it in a struct")
            );
        }

        let mut params = Vec::new();
        for param in declared {
            params.push(self.param(param)?);
        }
        if result_type != Type::Void {
            require_complete(&result_type, name.span)?;
            self.body.result = Some(self.temporary(result_type, Initial::Assigned, name.span));
        }
        let body = self.function_body(&syntax.body, syntax.end)?;

        params.extend(self.body.callers_lanes);
        self.module.functions.push(ir::Function {
            name: name.text.clone(),
            params,
            result: self.body.result,
            body,
            span: name.span,
        });
        Ok(CheckedHelper {
            id: FunctionId(self.module.functions.len() - 1),
            takes_active_lanes: self.body.callers_lanes.is_some(),
        })
    }

    fn param(&mut self, param: &TypeName) -> Result<VariableId> {
        let TypeName {
            specifiers,
            declarator,
        } = param;
        let span = specifiers.span;
        let base = self.base_type(specifiers)?;

        // A parameter that is declared as an array is a pointer to its first element.
        let pointer_to = |element: Type, is_const| Type::pointer(element, is_const).into();
        let ty: Qualified = match declarator.steps.split_last() {
            Some((Derived::Array(_), steps)) => {
                let element = self.derive(base, steps, span)?;
                pointer_to(element.ty, element.is_const)
            }
            _ => {
                let declared = self.derive(base, &declarator.steps, span)?;
                match declared.ty.element() {
                    Some(element) => pointer_to(element.clone(), declared.is_const),
                    None => declared,
                }
            }
        };
        require_complete(&ty.ty, span)?;

        match &declarator.name {
            Some(name) => self.bind(name, ty, Storage::Private),
            None => Ok(self.module.add_temporary(ty.ty)),
        }
    }

    /// Checks `statements`, and gives all the statements of the function. `end` is its closing brace.
    fn function_body(&mut self, statements: &[ast::Statement], end: Span) -> Result<Block> {
        let exit = self.module.add_label();
        self.body.exit = Some(exit);
        let body = self.block_of(|checker| checker.statements(statements))?;
        if self.body.result.is_some() && can_complete(&body, &mut Vec::new()) {
            return Err(error(end, "this end can be reached with no `return`")
                .help("add a `return` with a value"));
        }
        self.push_labelled(exit, body, end);
        Ok(std::mem::take(&mut self.body.block))
    }

    pub(super) fn call(
        &mut self,
        name: &Name,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let index = match self.lookup(&name.text) {
            Some(&Symbol::Helper(index)) => index,
            Some(_) => return Err(error(name.span, format!("`{}` is no function", name.text))),
            None => return Err(self.unknown_name(&name.text, name.span)),
        };
        let values = self.values(arguments)?;
        let spans: Vec<Span> = arguments.iter().map(|argument| argument.span).collect();
        self.call_helper(index, values, &spans, span)
    }

    /// `spans` are those of the arguments.
    pub(super) fn call_helper(
        &mut self,
        index: usize,
        values: Vec<Expr>,
        spans: &[Span],
        span: Span,
    ) -> Result<Expr> {
        let helper = self.helper(index, span)?;
        let function = &self.module.functions[helper.id.0];
        let declared_count = function.params.len() - usize::from(helper.takes_active_lanes);
        check_argument_count(&function.name, declared_count, values.len(), span)?;
        let params = function.params.clone();
        let result_type = function
            .result
            .map(|id| self.module.variable(id).ty.clone());

        let mut arguments = Vec::new();
        for ((value, param), span) in values.into_iter().zip(params).zip(spans) {
            let ty = self.module.variable(param).ty.clone();
            arguments.push(if self.helpers[index].is_library {
                self.convert_argument(value, &ty, *span)?
            } else {
                self.convert(value, &ty, *span)?
            });
        }
        if helper.takes_active_lanes {
            arguments.push(self.active_lanes());
        }

        let result = result_type.map(|ty| self.temporary(ty, Initial::Assigned, span));
        let call = StatementKind::Call {
            function: helper.id,
            arguments,
            result,
        };
        self.push(call, span);
        Ok(result.map_or(Expr::constant(Type::Void, 0), |id| self.module.load(id)))
    }

    pub(super) fn kernel(&mut self, syntax: &'a ast::Kernel) -> Result<()> {
        let body = Body {
            kernel: Some(&syntax.descriptor),
            ..Body::default()
        };
        let kernel = self.in_function(body, |checker| {
            for param in &syntax.descriptor.params {
                let id = checker.kernel_param(param, syntax.span)?;
                checker.body.kernel_params.push(id);
            }
            Ok(ir::Kernel {
                descriptor: syntax.descriptor.clone(),
                body: checker.function_body(&syntax.body, syntax.span)?,
                params: checker.body.kernel_params.clone(),
                span: syntax.span,
            })
        })?;
        self.module.kernels.push(kernel);
        Ok(())
    }

    fn kernel_param(&mut self, param: &Param, span: Span) -> Result<VariableId> {
        let name = Name {
            text: param.name.as_str().into(),
            span,
        };
        let element = match &param.element {
            ElementType::Scalar(scalar) => Type::Number((*scalar).into()),
            ElementType::Struct(ty) => self.host_structs[ty.name.as_str()].clone(),
        };
        if !param.kind.is_span() {
            let ty = Qualified {
                ty: element,
                is_const: true,
            };
            return self.bind(&name, ty, Storage::Private);
        }

        let earlier = param
            .same_len_as
            .map(|index| self.body.kernel_params[index]);
        let length_of = match earlier.map(|id| &self.module.variable(id).storage) {
            Some(Storage::Span { length_of, .. }) => *length_of,
            _ => VariableId(self.module.variables.len()),
        };
        let storage = Storage::Span {
            kind: param.kind,
            length_of,
        };
        let ty = Qualified {
            ty: Type::Slice(element.into()),
            is_const: !param.kind.writes(),
        };
        self.bind(&name, ty, storage)
    }

    pub(super) fn require_kernel(&self, what: &str, span: Span) -> Result<&'a crate::Descriptor> {
        self.body.kernel.ok_or_else(|| {
            let message = format!("`{what}` can stand only in the body of a `KERNEL`");
            error(span, message).help("use it there, and pass what the helper needs as an argument")
        })
    }
}

pub(super) fn check_argument_count(
    name: &str,
    wanted: usize,
    given: usize,
    span: Span,
) -> Result<()> {
    if wanted == given {
        return Ok(());
    }
    let noun = if wanted == 1 { "argument" } else { "arguments" };
    Err(error(
        span,
        format!("`{name}` takes {wanted} {noun}, but is given {given}"),
    ))
}
