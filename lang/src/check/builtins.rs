//! The functions that are written in no source, since they take any type or are single operations.

use super::Checker;
use super::convert::common_type;
use super::function::check_argument_count;
use super::lanes::LaneMemory;
use super::place::{Operand, as_index};
use super::scope::INTERNAL_PREFIX;
use crate::FaultKind;
use crate::diagnostic::{Result, Span, error};
use crate::ir::Number::{F32, F64, I32, I64, U32, U64};
use crate::ir::{
    AtomicOp, BinaryOp, Block, Expr, ExprKind, Initial, Number, Place, Statement, StatementKind,
    Storage, Type, UnaryOp, VariableId, WarpOp,
};
use crate::parse::ast::{self, Name, Prefix};

/// How much of an assertion its message shows.
const MAX_CONDITION_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub(super) enum Builtin {
    /// Each of these takes a number of the first type, or lanes of it.
    Unary(Number, UnaryOp),
    Bitcast(Number, Number),
    Saturate(Number, Number),
    Fma(Number),
    /// `abs`, in the type of its operand.
    Abs,
    /// `MIN` or `MAX`, in this type or else in that of the operands.
    Extreme(Option<Number>, BinaryOp),
    /// From a float to an `i32` that is known to hold it.
    Truncate,
    /// A test of a float, which is the library's function for its type.
    Classify,
    Expect,
    Assert,
    Print,

    Len,
    Fail,
    Prefetch,
    Own,
    BlockAny,
    Barrier,
    Warp(WarpOp),
    /// A function of a block or a warp, with this many arguments.
    Collective(usize),
    /// A function of an exact sum, with this many arguments.
    Exact(usize),
    Atomic(AtomicOp),

    Live,
    LiveCount,
    Lane,
    Select,
    Any,
    All,
    Count,
    Not,
    Memory(LaneMemory),
}

const BUILTINS: &[(&str, Builtin)] = &[
    ("sqrt_f32", Builtin::Unary(F32, UnaryOp::Sqrt)),
    ("sqrt_f64", Builtin::Unary(F64, UnaryOp::Sqrt)),
    ("sqrt_vf32", Builtin::Unary(F32, UnaryOp::Sqrt)),
    ("abs", Builtin::Abs),
    ("abs_f32", Builtin::Unary(F32, UnaryOp::Abs)),
    ("abs_f64", Builtin::Unary(F64, UnaryOp::Abs)),
    ("abs_vf32", Builtin::Unary(F32, UnaryOp::Abs)),
    ("f32_to_bits", Builtin::Bitcast(F32, U32)),
    ("f32_from_bits", Builtin::Bitcast(U32, F32)),
    ("f64_to_bits", Builtin::Bitcast(F64, U64)),
    ("f64_from_bits", Builtin::Bitcast(U64, F64)),
    ("vf32_to_bits", Builtin::Bitcast(F32, U32)),
    ("vf32_from_bits", Builtin::Bitcast(U32, F32)),
    ("f32_to_i32", Builtin::Saturate(F32, I32)),
    ("f32_to_u32", Builtin::Saturate(F32, U32)),
    ("f32_to_i64", Builtin::Saturate(F32, I64)),
    ("f64_to_i64", Builtin::Saturate(F64, I64)),
    ("vf32_to_vi32", Builtin::Saturate(F32, I32)),
    ("fma_f32", Builtin::Fma(F32)),
    ("fma_f64", Builtin::Fma(F64)),
    ("MIN", Builtin::Extreme(None, BinaryOp::Min)),
    ("MAX", Builtin::Extreme(None, BinaryOp::Max)),
    ("min_vf32", Builtin::Extreme(Some(F32), BinaryOp::Min)),
    ("max_vf32", Builtin::Extreme(Some(F32), BinaryOp::Max)),
    ("min_vu32", Builtin::Extreme(Some(U32), BinaryOp::Min)),
    ("max_vu32", Builtin::Extreme(Some(U32), BinaryOp::Max)),
    ("septum_truncate", Builtin::Truncate),
    ("septum_count_ones", Builtin::Unary(U32, UnaryOp::CountOnes)),
    ("isnan", Builtin::Classify),
    ("isinf", Builtin::Classify),
    ("isfinite", Builtin::Classify),
    ("isnormal", Builtin::Classify),
    ("signbit", Builtin::Classify),
    ("fpclassify", Builtin::Classify),
    ("__builtin_expect", Builtin::Expect),
    ("assert", Builtin::Assert),
    ("printf", Builtin::Print),
    ("LEN", Builtin::Len),
    ("FAIL", Builtin::Fail),
    ("PREFETCH", Builtin::Prefetch),
    ("OWN", Builtin::Own),
    ("BLOCK_ANY", Builtin::BlockAny),
    ("BARRIER", Builtin::Barrier),
    ("septum_shuffle", Builtin::Warp(WarpOp::Shuffle)),
    ("septum_ballot", Builtin::Warp(WarpOp::Ballot)),
    ("BLOCK_SUM", Builtin::Collective(1)),
    ("BLOCK_MIN", Builtin::Collective(1)),
    ("BLOCK_MAX", Builtin::Collective(1)),
    ("BLOCK_SCAN", Builtin::Collective(1)),
    ("BLOCK_SHUFFLE", Builtin::Collective(2)),
    ("WARP_SUM", Builtin::Collective(1)),
    ("WARP_MIN", Builtin::Collective(1)),
    ("WARP_MAX", Builtin::Collective(1)),
    ("WARP_SCAN", Builtin::Collective(1)),
    ("WARP_SHUFFLE", Builtin::Collective(2)),
    ("EXACT_ADD", Builtin::Exact(2)),
    ("EXACT_F32", Builtin::Exact(1)),
    ("EXACT_F64", Builtin::Exact(1)),
    ("ATOMIC_ADD", Builtin::Atomic(AtomicOp::Add)),
    ("ATOMIC_ADD_F32", Builtin::Atomic(AtomicOp::Add)),
    ("ATOMIC_MIN", Builtin::Atomic(AtomicOp::Min)),
    ("ATOMIC_MAX", Builtin::Atomic(AtomicOp::Max)),
    ("ATOMIC_AND", Builtin::Atomic(AtomicOp::And)),
    ("ATOMIC_OR", Builtin::Atomic(AtomicOp::Or)),
    ("ATOMIC_EXCHANGE", Builtin::Atomic(AtomicOp::Exchange)),
    ("ATOMIC_CAS", Builtin::Atomic(AtomicOp::CompareExchange)),
    ("ATOMIC_LOAD", Builtin::Atomic(AtomicOp::Load)),
    ("ATOMIC_STORE", Builtin::Atomic(AtomicOp::Store)),
    ("LIVE", Builtin::Live),
    ("LIVE_COUNT", Builtin::LiveCount),
    ("LANE", Builtin::Lane),
    ("SELECT", Builtin::Select),
    ("ANY", Builtin::Any),
    ("ALL", Builtin::All),
    ("COUNT", Builtin::Count),
    ("NOT", Builtin::Not),
    ("LOAD", Builtin::Memory(LaneMemory::Load)),
    ("GATHER", Builtin::Memory(LaneMemory::Gather)),
    ("STORE", Builtin::Memory(LaneMemory::Store)),
    ("COMPRESS_STORE", Builtin::Memory(LaneMemory::Compress)),
];

pub(super) fn names<'n>() -> impl Iterator<Item = &'n str> {
    let functions = BUILTINS.iter().map(|(name, _)| *name);
    functions.chain(["BLOCK_SIZE", "LANE_INDEX", "THREAD"])
}

/// The built-in value of this name, if there is one.
pub(super) fn value(checker: &Checker<'_>, name: &str) -> Option<Expr> {
    let indices = Type::Lanes(U32);
    Some(match name {
        "LANE_INDEX" if checker.lanes == 1 => Expr::constant(indices, 0),
        "LANE_INDEX" => Expr::new(ExprKind::LaneIndex, indices),
        "BLOCK_SIZE" => match checker.body.kernel.and_then(|kernel| kernel.block_size) {
            Some(size) => Expr::u32(size),
            None => Expr::new(ExprKind::BlockSize, Type::U32),
        },
        "THREAD" => Expr::new(ExprKind::Thread, Type::U32),
        _ => return None,
    })
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        let found = BUILTINS.iter().find(|(own_name, _)| *own_name == name);
        found.map(|(_, builtin)| *builtin)
    }

    fn argument_count(self) -> Option<usize> {
        Some(match self {
            Self::Print => return None,
            Self::Barrier => 0,
            Self::Collective(count) | Self::Exact(count) => count,
            Self::Memory(LaneMemory::Store | LaneMemory::Compress) => 4,
            Self::Memory(_) | Self::Fma(_) | Self::Select => 3,
            Self::Atomic(AtomicOp::CompareExchange) => 3,
            Self::Atomic(AtomicOp::Load) => 1,
            Self::Atomic(_) | Self::Extreme(..) | Self::Expect => 2,
            Self::Fail | Self::Prefetch | Self::Lane | Self::Warp(WarpOp::Shuffle) => 2,
            _ => 1,
        })
    }
}

impl Checker<'_> {
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        name: &Name,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Operand> {
        if name.text.starts_with(INTERNAL_PREFIX) && !self.body.is_library {
            return Err(self.unknown_name(&name.text, name.span));
        }
        let wanted = builtin.argument_count().unwrap_or(arguments.len().max(1));
        check_argument_count(&name.text, wanted, arguments.len(), span)?;
        let Some(first) = arguments.first() else {
            return self.barrier(span).map(Operand::Value);
        };

        let value = match builtin {
            Builtin::Unary(number, op) => self.number_as(first, number)?.unary(op),
            Builtin::Bitcast(from, to) => self.number_as(first, from)?.bitcast(to),
            Builtin::Saturate(from, to) => self.number_as(first, from)?.convert(to),
            Builtin::Fma(number) => self.fma(number, arguments)?,
            Builtin::Abs => self.abs(first)?,
            Builtin::Extreme(number, op) => self.extreme(number, op, arguments, span)?,
            Builtin::Truncate => {
                let mut whole = self.value(first)?.convert(I32);
                if let ExprKind::Convert { is_proven, .. } = &mut whole.kind {
                    *is_proven = true;
                }
                whole
            }
            Builtin::Classify => self.classify(name, first)?,
            Builtin::Expect => self.values(arguments)?.remove(0),
            Builtin::Assert => self.assert(first, span)?,
            Builtin::Print => self.print(first, &arguments[1..], span)?,

            Builtin::Len => self.len(first)?,
            Builtin::Fail => self.fail(first, &arguments[1], span)?,
            Builtin::Prefetch => self.prefetch(first, &arguments[1], span)?,
            Builtin::Own => {
                let place = self.module.place(self.per_thread(first)?);
                return Ok(Operand::place(place, false));
            }
            Builtin::BlockAny => self.block_any(first, span)?,
            Builtin::Barrier => unreachable!("it has no argument"),
            Builtin::Warp(op) => self.warp(op, arguments, span)?,
            Builtin::Collective(_) => self.collective(name, arguments)?,
            Builtin::Exact(_) => self.exact_sum(name, arguments)?,
            Builtin::Atomic(op) => self.atomic(op, arguments, span)?,

            Builtin::Live => self.live_lanes(&self.lane_group(first)?),
            Builtin::LiveCount => self.live_count(self.lane_group(first)?),
            Builtin::Lane => return self.lane([first, &arguments[1]], span),
            Builtin::Select => self.select([first, &arguments[1], &arguments[2]], span)?,
            Builtin::Any => self.active_part_of(first)?.any(),
            Builtin::All => {
                let unset = self.mask(first)?.not();
                self.among_active(unset).any().not()
            }
            Builtin::Count => {
                let mask = self.active_part_of(first)?;
                self.count_lanes(mask)
            }
            Builtin::Not => self.mask(first)?.not(),
            Builtin::Memory(op) => self.lane_memory(op, arguments, span)?,
        };
        Ok(Operand::Value(value))
    }

    /// A `number`, or lanes of it.
    fn number_as(&mut self, expr: &ast::Expr, number: Number) -> Result<Expr> {
        let value = self.value(expr)?;
        let ty = value.ty.with_number(number);
        self.convert_argument(value, &ty, expr.span)
    }

    fn fma(&mut self, number: Number, arguments: &[ast::Expr]) -> Result<Expr> {
        let ty = Type::Number(number);
        let mut operands = Vec::new();
        for (value, argument) in self.values(arguments)?.into_iter().zip(arguments) {
            operands.push(self.convert(value, &ty, argument.span)?);
        }
        let operands = operands
            .try_into()
            .expect("the arguments have been counted");
        Ok(Expr::new(ExprKind::Fma(operands), ty))
    }

    fn extreme(
        &mut self,
        number: Option<Number>,
        op: BinaryOp,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let [mut left, mut right] = self.values_of([&arguments[0], &arguments[1]])?;
        if let Some(number) = number
            && let Some(common) = common_type(&left.ty, &right.ty)
        {
            left = self.convert_argument(left, &common.with_number(number), span)?;
            right = self.convert_argument(right, &common.with_number(number), span)?;
        }
        self.binary(op, left, right, span)
    }

    fn assert(&mut self, condition: &ast::Expr, span: Span) -> Result<Expr> {
        let fails = self.mask(condition)?.not();
        let fails = self.among_active(fails);

        let written = self.text.get(condition.span.range()).unwrap_or_default();
        let words: Vec<&str> = written.split_whitespace().collect();
        let condition = words.join(" ").chars().take(MAX_CONDITION_CHARS).collect();
        let fault = Statement::fault(FaultKind::Assertion { condition }, span);
        let lane = self.module.add_temporary(Type::U32);
        self.push_for_each_lane(lane, fails, vec![fault], span);
        Ok(nothing())
    }

    fn len(&mut self, argument: &ast::Expr) -> Result<Expr> {
        // A span is meant even where a variable of the same name hides it.
        if let (ast::ExprKind::Name(name), Some(kernel)) = (&argument.kind, self.body.kernel)
            && let Some(index) = kernel.params.iter().position(|param| name == &param.name)
            && let Storage::Span { length_of, .. } =
                self.module.variable(self.body.kernel_params[index]).storage
        {
            return Ok(Expr::new(ExprKind::Length(length_of), Type::U32));
        }
        match self.capture(|checker| checker.operand(argument))?.1.ty() {
            Type::Array { len, .. } => Ok(Expr::u32(*len)),
            _ => Err(error(
                argument.span,
                "`LEN` takes a span of the kernel, or an array",
            )
            .help("a helper gets the length as an argument of its own")),
        }
    }

    fn fail(&mut self, name: &ast::Expr, index: &ast::Expr, span: Span) -> Result<Expr> {
        let failures = &self.require_kernel("FAIL", span)?.failures;
        let position = match &name.kind {
            ast::ExprKind::Name(name) => failures.iter().position(|failure| name == &failure.name),
            _ => None,
        };
        let Some(error) = position else {
            let help = "add `ERROR(name, \"message\")` to the signature";
            return Err(error(name.span, "the kernel declares no such error").help(help));
        };
        let index = self.value_as(index, &Type::U32)?;
        self.push(StatementKind::Fail { error, index }, span);
        Ok(nothing())
    }

    fn prefetch(&mut self, array: &ast::Expr, index: &ast::Expr, span: Span) -> Result<Expr> {
        let (setup, element): (Block, Place) = self.capture(|checker| {
            let base = checker.indexable(array)?;
            Ok(base.at(as_index(checker.value(index)?, index.span)?))
        })?;
        if self.has_effects(&setup) {
            return Err(error(
                span,
                "a GPU skips `PREFETCH`, so its operands cannot have effects",
            ));
        }
        self.push(StatementKind::Prefetch { setup, element }, span);
        Ok(nothing())
    }

    fn per_thread(&self, name: &ast::Expr) -> Result<VariableId> {
        let variable = match &name.kind {
            ast::ExprKind::Name(name) => self.visible_scopes().find_map(|s| s.per_thread.get(name)),
            _ => None,
        };
        let missing = || error(name.span, "no `PER_THREAD` declares this");
        variable.copied().ok_or_else(missing)
    }

    /// A barrier is a phase with nothing in it.
    fn barrier(&mut self, span: Span) -> Result<Expr> {
        self.refuse_inside_threads_loop("BARRIER", span)?;
        let phase = StatementKind::Phase {
            body: Block::new(),
            has_barrier: true,
        };
        self.push(phase, span);
        Ok(nothing())
    }

    fn block_any(&mut self, argument: &ast::Expr, span: Span) -> Result<Expr> {
        self.refuse_inside_threads_loop("BLOCK_ANY", span)?;
        let value = match self.per_thread(argument) {
            Ok(variable) => self.module.load(variable),
            Err(_) => self.value(argument)?,
        };
        let value = self.truth(value, argument.span)?;
        let result = self.temporary(Type::BOOL, Initial::Zero, span);
        self.push(StatementKind::BlockAny { result, value }, span);
        Ok(self.module.load(result))
    }

    fn warp(&mut self, op: WarpOp, arguments: &[ast::Expr], span: Span) -> Result<Expr> {
        let operands = self.values(arguments)?;
        let ty = match op {
            WarpOp::Shuffle => operands[0].ty.clone(),
            WarpOp::Ballot => Type::U32,
        };
        let result = self.temporary(ty, Initial::Zero, span);
        self.push(
            StatementKind::Warp {
                op,
                operands,
                result,
            },
            span,
        );
        Ok(self.module.load(result))
    }

    fn atomic(&mut self, op: AtomicOp, arguments: &[ast::Expr], span: Span) -> Result<Expr> {
        let pointer = &arguments[0];
        let operand = match &pointer.kind {
            ast::ExprKind::Prefix(Prefix::Address, place) => self.operand(place)?,
            _ => self.dereference(pointer)?,
        };
        let Operand::Place {
            place: mut target,
            is_const,
            ..
        } = operand
        else {
            return Err(error(pointer.span, "this has no address"));
        };
        if is_const && op != AtomicOp::Load {
            return Err(self.read_only(&target, pointer.span));
        }
        let ty = target.ty.clone();
        if !matches!(
            (&ty, op),
            (Type::Number(I32 | U32 | I64 | U64), _) | (Type::Number(F32), AtomicOp::Add)
        ) {
            let message =
                format!("an atomic takes an integer of 32 or 64 bits, but this is `{ty}`");
            return Err(error(pointer.span, message));
        }

        let mark = self.mark();
        let mut operands = Vec::new();
        for (value, argument) in self
            .values(&arguments[1..])?
            .into_iter()
            .zip(&arguments[1..])
        {
            operands.push(self.convert_argument(value, &ty, argument.span)?);
        }
        self.keep_place(&mut target, mark, span);

        let result = self.temporary(ty, Initial::Zero, span);
        self.push(
            StatementKind::Atomic {
                op,
                target,
                operands,
                result,
            },
            span,
        );
        Ok(if op == AtomicOp::Store {
            nothing()
        } else {
            self.module.load(result)
        })
    }
}

pub(super) fn nothing() -> Expr {
    Expr::constant(Type::Void, 0)
}
