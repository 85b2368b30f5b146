//! A launch on a stream of septum's, which has ended when the call returns.

use std::sync::{Arc, LazyLock};

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods, npyffi};
use pyo3::intern;
use pyo3::prelude::*;
use septum::lang::{Accumulator, ElementType, ParamKind};
use septum::{Arg, Buffer, ElementInfo, Grid, Module, Scalar, ScalarType, Stream, Uniform};

use super::Kernel;
use super::arguments::{Argument, Arguments, Extent, Parameter};
use crate::devices::Gpu;
use crate::dlpack::{GpuArray, Layout, gpu_of};
use crate::error::{CallError, Result};
use crate::interrupt::interruptible;
use crate::tables::address_of;

static SUMS: LazyLock<Arc<Module>> = LazyLock::new(|| {
    let module = Module::from_text("python-sums", include_str!("sums.c"));
    module.expect("the source is septum's own").into()
});

enum Value {
    Number(Scalar),
    Array(Array),
}

/// Contiguous elements of the parameter's type.
struct Array {
    name: String,
    kind: ParamKind,
    element: ElementInfo,
    accumulator: Option<Accumulator>,
    address: u64,
    size_bytes: usize,
    owner: Owner,
}

#[expect(dead_code, reason = "they are only kept")]
enum Owner {
    Host(Py<PyUntypedArray>),
    Gpu(GpuArray),
}

/// A contiguous copy of an output, and the caller's array that it stands for.
struct StandIn<'py> {
    copy: Bound<'py, PyAny>,
    target: Bound<'py, PyAny>,
}

pub fn launch(kernel: &Kernel, py: Python<'_>, arguments: &Arguments<'_>) -> Result<()> {
    let signature = &kernel.signature;
    let placed = kernel.placed(py, find_gpu(kernel, arguments)?)?;
    let variant = kernel.variant(py, &placed, arguments)?;
    let stream = placed.shared.device.stream("python")?;

    let mut values = Vec::new();
    let mut extents = Vec::new();
    let mut stand_ins = Vec::new();
    let mut longest = 0;
    for &(position, ref argument) in &arguments.values {
        let value = match argument {
            Argument::Number(number) => {
                values.push(Value::Number(*number));
                continue;
            }
            Argument::Array(value) => value,
        };
        let parameter = &signature.parameters[position];
        let array = take_array(value, parameter, &stream, &mut stand_ins)
            .map_err(|failure| signature.about(py, &parameter.param.name, failure))?;

        let addresses = array.address..array.address + array.size_bytes as u64;
        extents.push(Extent {
            position,
            addresses,
        });
        longest = longest.max(array.len());
        values.push(Value::Array(array));
    }
    signature.check_overlaps(&extents)?;

    let grid = arguments.grid(longest);
    // The values come back, since their libraries free them under the GIL.
    let _values = interruptible(py, Some(&placed.shared), move || {
        let outcome = run(&stream, &variant, grid, &values);
        // Whatever has failed, no command may outlast the arrays.
        match stream.take_error()? {
            Some(failure) => Err(failure),
            None => outcome.map(|()| values),
        }
    })?;

    for StandIn { copy, target } in stand_ins {
        target.set_item(py.Ellipsis(), copy)?;
    }
    Ok(())
}

fn find_gpu(kernel: &Kernel, arguments: &Arguments<'_>) -> Result<Option<Gpu>> {
    let signature = &kernel.signature;
    let mut common = None;
    for (position, argument) in &arguments.values {
        if let Argument::Array(value) = argument
            && !value.is_instance_of::<PyUntypedArray>()
        {
            let name = &signature.parameters[*position].param.name;
            let gpu =
                gpu_of(value).map_err(|failure| signature.about(value.py(), name, failure))?;
            if let Some(gpu) = gpu {
                Gpu::join(&mut common, gpu).map_err(|error| signature.refuse(error))?;
            }
        }
    }
    Ok(common)
}

fn take_array<'py>(
    value: &Bound<'py, PyAny>,
    parameter: &Parameter,
    stream: &Stream,
    stand_ins: &mut Vec<StandIn<'py>>,
) -> Result<Array> {
    let param = &parameter.param;
    let array = |address, size_bytes, owner| Array {
        name: param.name.clone(),
        kind: param.kind,
        element: parameter.element,
        accumulator: parameter.accumulator,
        address,
        size_bytes,
        owner,
    };

    if !value.is_instance_of::<PyUntypedArray>() && gpu_of(value)?.is_some() {
        let on_gpu = GpuArray::new(value, stream)?;
        check_gpu_array(&on_gpu, parameter)?;
        let size_bytes = on_gpu.len * on_gpu.ty.size_bytes();
        return Ok(array(on_gpu.address, size_bytes, Owner::Gpu(on_gpu)));
    }

    let on_host = take_host_array(value, parameter, stand_ins)?;
    let size_bytes = on_host.len() * on_host.dtype().itemsize();
    let address = address_of(&on_host) as u64;
    Ok(array(address, size_bytes, Owner::Host(on_host.unbind())))
}

fn check_gpu_array(array: &GpuArray, parameter: &Parameter) -> Result<(), CallError> {
    let element = &parameter.param.element;
    let has_type = match element {
        _ if parameter.accumulator.is_some() => array.ty == ScalarType::F64,
        ElementType::Scalar(ty) => array.ty == *ty,
        // DLPack has no structs, so they come as bytes, or as the numbers that all fields are.
        ElementType::Struct(layout) => {
            let is_whole = (array.len * array.ty.size_bytes()).is_multiple_of(element.size_bytes());
            let is_fields = layout.fields.iter().all(|field| field.ty == array.ty);
            is_whole && (is_fields || array.ty == ScalarType::U8)
        }
    };
    if !has_type {
        let expected = match parameter.accumulator {
            Some(_) => ScalarType::F64.to_string(),
            None => element.to_string(),
        };
        let given = array.ty.to_string();
        return Err(CallError::ElementType { expected, given });
    }
    if array.layout != Layout::Contiguous {
        return Err(CallError::Strided);
    }
    if array.is_read_only && parameter.param.kind.writes() {
        return Err(CallError::ReadOnly);
    }
    Ok(())
}

fn take_host_array<'py>(
    value: &Bound<'py, PyAny>,
    parameter: &Parameter,
    stand_ins: &mut Vec<StandIn<'py>>,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let py = value.py();
    let dtype = parameter.dtype.bind(py);
    let is_written = parameter.param.kind.writes();
    if let Ok(array) = value.cast_exact::<PyUntypedArray>()
        && array.is_c_contiguous()
        && array.is_aligned()
        && array.dtype().is_equiv_to(dtype)
        && !dtype.has_fields()
        && (!is_written || is_writable(array))
    {
        return Ok(array.clone());
    }

    let module = py.import(intern!(py, "septum._arguments"))?;
    let (array, target): (Bound<'py, PyUntypedArray>, Option<Bound<'py, PyAny>>) = module
        .call_method1(intern!(py, "to_contiguous"), (value, dtype, is_written))?
        .extract()?;
    if let Some(target) = target {
        let copy = array.clone().into_any();
        stand_ins.push(StandIn { copy, target });
    }
    Ok(array)
}

fn is_writable(array: &Bound<'_, PyUntypedArray>) -> bool {
    // SAFETY: the array is alive, and this thread has the GIL.
    let flags = unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags };
    flags & npyffi::NPY_ARRAY_WRITEABLE != 0
}

/// An argument on the device.
enum Staged {
    Number(Scalar),
    Uniform(Uniform<u8>, ElementInfo),
    Span(Buffer<u8>, ElementInfo),
    /// The kernel gets `sums`, which are then rounded into `rounded`.
    Sums {
        sums: Buffer<u8>,
        element: ElementInfo,
        rounded: Buffer<u8>,
    },
}

impl Staged {
    fn to_arg(&self) -> Arg<'_> {
        match self {
            Self::Number(number) => Arg::from(*number),
            Self::Uniform(bytes, element) => Arg::untyped(bytes, *element, None),
            Self::Span(bytes, element)
            | Self::Sums {
                sums: bytes,
                element,
                ..
            } => Arg::untyped(bytes, *element, None),
        }
    }
}

fn run(
    stream: &Stream,
    kernel: &septum::Kernel,
    grid: Grid,
    values: &[Value],
) -> septum::Result<()> {
    let mut staged = Vec::with_capacity(values.len());
    for value in values {
        staged.push(match value {
            Value::Number(number) => Staged::Number(*number),
            Value::Array(array) => array.stage(stream)?,
        });
    }

    let arguments: Vec<Arg<'_>> = staged.iter().map(Staged::to_arg).collect();
    // SAFETY: a kernel with no checks is trusted, as in a workflow.
    unsafe { stream.launch(kernel, grid, &arguments) }?;

    for (value, staged) in values.iter().zip(&staged) {
        if let Value::Array(array) = value
            && array.kind.writes()
        {
            array.deliver(stream, staged)?;
        }
    }
    Ok(())
}

impl Array {
    fn len(&self) -> usize {
        match self.accumulator {
            Some(_) => self.size_bytes / size_of::<f64>(),
            None => self.size_bytes / self.element.size_bytes(),
        }
    }

    /// Whether the device of `stream` computes on the caller's memory.
    fn is_in_place(&self, stream: &Stream) -> bool {
        let is_on_gpu = matches!(self.owner, Owner::Gpu(_));
        is_on_gpu || self.size_bytes == 0 || stream.device().info().shares_host_memory
    }

    fn stage(&self, stream: &Stream) -> septum::Result<Staged> {
        let device = stream.device();
        let Self { name, element, .. } = self;
        let buffer = if self.is_in_place(stream) {
            // SAFETY: the owner is kept until the stream has been waited for. Overlaps have been
            // refused, and the manual tells users to leave the arrays alone meanwhile.
            unsafe { device.import::<u8>(name, self.address, 0, self.size_bytes, ()) }?
        } else {
            // An output is uploaded too, so that what the kernel does not write stays as it is.
            // SAFETY: as above.
            let bytes = unsafe { std::slice::from_raw_parts(self.address as _, self.size_bytes) };
            stream.upload::<u8>(name, bytes)?
        };

        if self.kind == ParamKind::Uniform {
            let uniform = device.uniform::<u8>(name, self.size_bytes)?;
            stream.copy(&buffer, &uniform)?;
            return Ok(Staged::Uniform(uniform, *element));
        }
        if self.accumulator.is_none() {
            return Ok(Staged::Span(buffer, *element));
        }
        let sums = stream.alloc::<u8>(name, self.len() * element.size_bytes())?;
        stream.zero(&sums)?;
        Ok(Staged::Sums {
            sums,
            element: *element,
            rounded: buffer,
        })
    }

    /// Brings what the kernel has written to the caller's array.
    fn deliver(&self, stream: &Stream, staged: &Staged) -> septum::Result<()> {
        let result = match (staged, self.accumulator) {
            (Staged::Sums { rounded, .. }, Some(accumulator)) => {
                let device = stream.device();
                device.register(SUMS.clone())?;
                let name = format!("{}.round_{}", SUMS.plugin(), accumulator.name());
                let arguments = [
                    staged.to_arg(),
                    Arg::untyped(rounded, ScalarType::F64.into(), None),
                    Arg::from(u32::from(self.kind == ParamKind::InOut)),
                ];
                stream.launch_safe(&device.kernel(&name)?, Grid::items(self.len()), &arguments)?;
                rounded
            }
            (Staged::Span(buffer, _), _) => buffer,
            _ => return Ok(()),
        };
        if self.is_in_place(stream) {
            return Ok(());
        }

        let downloaded = stream.download(result)?;
        stream.synchronize()?;
        // SAFETY: as in `stage`, and the array is writable.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.address as _, self.size_bytes) };
        downloaded.copy_to(bytes)
    }
}
