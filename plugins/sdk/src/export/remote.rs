//! The host as a shared library sees it: behind the tables of `septum_plugin.h`.

use std::ffi::{CString, c_char};

use septum_core::lang::Layout;
use septum_core::{Constants, ElementInfo, Error, Grid, Result, Scalar, ScalarType};

use crate::abi::{
    Argument, Constant, Length, OK, RunTable, SetupTable, Status, c_string, kind_of, read_str,
    type_code,
};
use crate::host::{Bound, RawArgument, RawLength, RunHost, SetupHost, SpanId};
use crate::{Need, TextKind};

/// A table that the host has lent for one call of `prepare` or `run`.
pub(super) struct Remote<'a, Table>(pub &'a Table);

/// Calls a function of the table.
macro_rules! call {
    ($remote:ident.$function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the table is valid on this thread, and each pointer is to a local variable or to
        // a parameter, which outlives the call.
        unsafe { ($remote.0.$function)($remote.0, $($argument),*) }
    };
}

/// The error for a status that is not [`OK`]. It must be made before the next call into the host.
fn host_error(status: Status, message: *const c_char) -> Error {
    // SAFETY: the host keeps its message until the next call.
    let message = unsafe { read_str(message) };
    Error::new(kind_of(status), message.unwrap_or(""))
}

/// A copy of a string that the host lends until `prepare` returns, unless it is null.
fn copy_of(lent: *const c_char) -> Option<String> {
    // SAFETY: `prepare` has not returned.
    let string = unsafe { read_str(lent) };
    string.ok().map(str::to_owned)
}

impl Remote<'_, SetupTable> {
    fn check(&self, status: Status) -> Result<()> {
        match status {
            OK => Ok(()),
            _ => Err(host_error(status, call!(self.error()))),
        }
    }
}

// SAFETY: each call goes to septum's own host.
unsafe impl SetupHost for Remote<'_, SetupTable> {
    fn parameter(&self, name: &str) -> Option<String> {
        let name = c_string(name);
        copy_of(call!(self.parameter(name.as_ptr())))
    }

    fn column(&self, name: &str) -> Option<Option<ScalarType>> {
        let name = c_string(name);
        // It is no type's code, and stays so if the column's type is open.
        let mut code = u64::MAX;
        let exists = call!(self.column(name.as_ptr(), &mut code)) != 0;
        exists.then(|| Layout::from_bits(code).scalar())
    }

    fn column_names(&self) -> Vec<String> {
        (0..)
            .map_while(|index| copy_of(call!(self.column_name(index))))
            .collect()
    }

    fn input(&mut self, name: &str, need: Need) -> Result<u32> {
        let name = c_string(name);
        let mut input = 0;
        let status = match need {
            Need::Numbers(ty) => call!(self.input(name.as_ptr(), type_code(ty), &mut input)),
            Need::Finite(ty) => call!(self.finite_input(name.as_ptr(), type_code(ty), &mut input)),
            Need::Key => call!(self.key(name.as_ptr(), &mut input)),
        };
        self.check(status)?;
        Ok(input)
    }

    fn guess(&mut self, parameter: &str, chosen: &[String], rivals: &[String]) -> Result<()> {
        let parameter = c_string(parameter);
        let names: Vec<CString> = chosen
            .iter()
            .chain(rivals)
            .map(|name| c_string(name))
            .collect();
        let pointers: Vec<*const c_char> = names.iter().map(|name| name.as_ptr()).collect();
        let (chosen, rivals) = pointers.split_at(chosen.len());
        self.check(call!(self.guess(
            parameter.as_ptr(),
            chosen.as_ptr(),
            chosen.len(),
            rivals.as_ptr(),
            rivals.len()
        )))
    }

    fn output(&mut self, table: &str, name: &str, ty: ScalarType) -> Result<u32> {
        let table = c_string(table);
        let name = c_string(name);
        let mut output = 0;
        self.check(call!(self.output(
            table.as_ptr(),
            name.as_ptr(),
            type_code(ty),
            &mut output
        )))?;
        Ok(output)
    }

    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32> {
        let name = c_string(name);
        let owned: Vec<(CString, Scalar)> = constants
            .iter()
            .map(|(name, value)| (c_string(name), value))
            .collect();
        let constants: Vec<Constant> = owned
            .iter()
            .map(|(name, value)| Constant {
                name: name.as_ptr(),
                value: RawArgument::Number(*value).into(),
            })
            .collect();
        let mut kernel = 0;
        self.check(call!(self.kernel(
            name.as_ptr(),
            constants.as_ptr(),
            constants.len(),
            &mut kernel
        )))?;
        Ok(kernel)
    }

    fn note(&mut self, text: &str) {
        let text = c_string(text);
        call!(self.note(text.as_ptr()));
    }

    fn replayable(&mut self) {
        call!(self.replayable());
    }

    fn text_kind(&self, name: &str) -> Option<TextKind> {
        let name = c_string(name);
        match call!(self.text_kind(name.as_ptr())) {
            0 => None,
            2 => Some(TextKind::LongIntegers),
            _ => Some(TextKind::Numbers),
        }
    }

    fn add_source(&mut self, text: &str) -> Result<String> {
        let text = c_string(text);
        let mut plugin = std::ptr::null();
        self.check(call!(self.add_source(text.as_ptr(), &mut plugin)))?;
        Ok(copy_of(plugin).unwrap_or_default())
    }

    fn derived(&mut self, name: &str, inputs: &[u32]) -> Result<u32> {
        let name = c_string(name);
        let mut derived = 0;
        self.check(call!(self.derived(
            name.as_ptr(),
            inputs.as_ptr(),
            inputs.len(),
            &mut derived
        )))?;
        Ok(derived)
    }

    fn select_rows(&mut self, into: &str) -> Result<u32> {
        let into = c_string(into);
        let mut output = 0;
        self.check(call!(self.select_rows(into.as_ptr(), &mut output)))?;
        Ok(output)
    }

    fn aggregate(&mut self, table: &str, keys: &[String]) -> Result<()> {
        let table = c_string(table);
        let keys: Vec<CString> = keys.iter().map(|key| c_string(key)).collect();
        let pointers: Vec<*const c_char> = keys.iter().map(|key| key.as_ptr()).collect();
        self.check(call!(self.aggregate(
            table.as_ptr(),
            pointers.as_ptr(),
            pointers.len()
        )))
    }

    fn sum_terms(&mut self, table: &str, column: &str) -> Result<Option<u32>> {
        let table = c_string(table);
        let column = c_string(column);
        let mut is_wanted = 0;
        let mut output = 0;
        self.check(call!(self.sum_terms(
            table.as_ptr(),
            column.as_ptr(),
            &mut is_wanted,
            &mut output
        )))?;
        Ok((is_wanted != 0).then_some(output))
    }
}

impl Remote<'_, RunTable> {
    fn check(&self, status: Status) -> Result<()> {
        match status {
            OK => Ok(()),
            _ => Err(host_error(status, call!(self.error()))),
        }
    }
}

// SAFETY: each call goes to septum's own host.
unsafe impl RunHost for Remote<'_, RunTable> {
    fn rows(&self) -> RawLength {
        self.0.length.into()
    }

    fn input(&self, input: u32) -> Result<(SpanId, RawLength)> {
        let mut span = 0;
        let mut length = Length::default();
        self.check(call!(self.column(input, &mut span, &mut length)))?;
        Ok((span, length.into()))
    }

    fn output(&self, output: u32, span: SpanId, count: Option<SpanId>) -> Result<()> {
        // The host knows the span's capacity.
        let length = RawLength { capacity: 0, count };
        self.check(call!(self.output_column(output, span, length.into())))
    }

    fn scratch(&self, name: &str, element: ElementInfo, len: usize) -> Result<SpanId> {
        let name = c_string(name);
        let ty = element.layout().to_bits();
        let mut span = 0;
        self.check(call!(self.scratch(
            name.as_ptr(),
            ty,
            element.size_bytes(),
            len,
            &mut span
        )))?;
        Ok(span)
    }

    fn uniform(&self, name: &str, element: ElementInfo, bytes: &[u8]) -> Result<SpanId> {
        let name = c_string(name);
        let ty = element.layout().to_bits();
        let mut span = 0;
        self.check(call!(self.uniform(
            name.as_ptr(),
            ty,
            element.size_bytes(),
            bytes.as_ptr(),
            bytes.len(),
            &mut span
        )))?;
        Ok(span)
    }

    fn view(
        &self,
        whole: SpanId,
        element: ElementInfo,
        start_bytes: usize,
        len: usize,
    ) -> Result<SpanId> {
        let ty = element.layout().to_bits();
        let mut span = 0;
        self.check(call!(self.view(
            whole,
            ty,
            element.size_bytes(),
            start_bytes,
            len,
            &mut span
        )))?;
        Ok(span)
    }

    fn release(&self, span: SpanId) {
        call!(self.release(span));
    }

    fn write(&self, span: SpanId, bytes: &[u8]) -> Result<()> {
        self.check(call!(self.write(span, bytes.as_ptr(), bytes.len())))
    }

    fn read(&self, span: SpanId, bytes: &mut [u8]) -> Result<()> {
        self.check(call!(self.read(span, bytes.as_mut_ptr(), bytes.len())))
    }

    fn fill(&self, span: SpanId, value: Scalar) -> Result<()> {
        self.check(call!(self.fill(span, RawArgument::Number(value).into())))
    }

    fn copy(&self, from: SpanId, to: SpanId) -> Result<()> {
        self.check(call!(self.copy(from, to)))
    }

    unsafe fn launch(&self, kernel: u32, grid: Grid, arguments: &[RawArgument]) -> Result<()> {
        let arguments: Vec<Argument> = arguments.iter().copied().map(Argument::from).collect();
        let in_blocks = grid.is_in_blocks().into();
        self.check(call!(self.launch(
            kernel,
            grid.count(),
            in_blocks,
            arguments.as_ptr(),
            arguments.len()
        )))
    }

    fn is_safe(&self, kernel: u32) -> bool {
        call!(self.is_checked(kernel)) != 0
    }

    fn is_rust(&self, kernel: u32) -> bool {
        call!(self.is_safe(kernel)) != 0
    }

    fn capacity(&self, name: &str, guess: usize) -> usize {
        let name = c_string(name);
        call!(self.capacity(name.as_ptr(), guess))
    }

    fn check_fit(&self, name: &str, needed: usize) -> Result<()> {
        let name = c_string(name);
        self.check(call!(self.check_fit(name.as_ptr(), needed)))
    }

    fn length(&self, count: SpanId, bound: Bound<'_>) -> Result<RawLength> {
        let mut length = Length::default();
        let status = match bound {
            Bound::AtMost(max) => call!(self.bounded_length(count, max, &mut length)),
            Bound::Guess { name, guess } => {
                let name = c_string(name);
                call!(self.guessed_length(name.as_ptr(), count, guess, &mut length))
            }
            Bound::Capacity { name } => {
                let name = c_string(name);
                call!(self.fitted_length(name.as_ptr(), count, &mut length))
            }
        };
        self.check(status)?;
        Ok(length.into())
    }

    fn add_to_length(&self, length: RawLength, addend: i32) -> Result<RawLength> {
        let mut sum = Length::default();
        self.check(call!(self.add_to_length(length.into(), addend, &mut sum)))?;
        Ok(sum.into())
    }

    fn expect_zeros(&self, span: SpanId, values: &mut [u32]) -> Result<()> {
        self.check(call!(self.expect_zeros(
            span,
            values.as_mut_ptr(),
            values.len()
        )))
    }

    fn kept(&self, derived: u32) -> Result<Option<(SpanId, usize)>> {
        let mut is_kept = 0;
        let mut span = 0;
        let mut len = 0;
        self.check(call!(self.kept(derived, &mut is_kept, &mut span, &mut len)))?;
        Ok((is_kept != 0).then_some((span, len)))
    }

    fn keep(&self, derived: u32, span: SpanId) -> Result<()> {
        self.check(call!(self.keep(derived, span)))
    }
}
