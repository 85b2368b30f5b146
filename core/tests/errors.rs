//! A program can read the numbers of an error from its fields.

use std::error::Error as _;

use septum_core::options::{Limit, Ordering};
use septum_core::{
    ArgumentError, ArgumentType, Device, Error, ErrorDetail, ErrorKind, Grid, LaunchError,
    LoadError, MemoryLimit, MissingOrder, Module, Options, OutOfMemory, RangeError, Result, args,
};
use septum_cpu as _;

const KERNELS: &str = "
    #include <septum.h>
    KERNEL(scale, IN(f32, x), OUT(f32, y, LEN(x)), VALUE(f32, factor)) {
        FOR_EACH(i, LEN(x)) y[i] = factor * x[i];
    }";

fn open(configure: impl FnOnce(&mut Options)) -> Result<Device> {
    let mut options = Options::default();
    options.rtc.cache.enabled = false;
    configure(&mut options);
    let device = Device::open(&options)?;
    device.register(Module::from_text("demo", KERNELS)?)?;
    Ok(device)
}

fn detail<E: ErrorDetail>(error: &Error) -> &E {
    error.downcast_ref().unwrap_or_else(|| panic!("{error:?}"))
}

fn argument_error<'a>(error: &'a Error, expected_param: &str) -> &'a ArgumentError {
    match detail(error) {
        LaunchError::Argument { param, reason, .. } if param == expected_param => reason,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_refused_launch_has_the_types_and_the_lengths() -> Result<()> {
    let device = open(|_| {})?;
    let stream = device.stream("main")?;
    let kernel = device.kernel("demo.scale")?;
    let x = stream.alloc::<f32>("x", 3)?;
    let y = stream.alloc::<f32>("y", 4)?;
    // SAFETY: the kernel stays inside spans of equal length, and any others are refused.
    let refusal = |arguments| unsafe { stream.launch(&kernel, Grid::items(3), arguments) };

    let arguments = args![&x, &y, 2.0_f32];
    let error = refusal(arguments).unwrap_err();
    assert!(matches!(
        argument_error(&error, "y"),
        ArgumentError::Length {
            len: 4,
            expected: 3,
            ..
        }
    ));

    let arguments = args![7_u32, &y, 2.0_f32];
    let error = refusal(arguments).unwrap_err();
    let ArgumentError::Type { expected, given } = argument_error(&error, "x") else {
        panic!("{error:?}");
    };
    assert_eq!(*expected, ArgumentType::Buffer("f32".to_owned()));
    assert_eq!(*given, ArgumentType::Number("u32".to_owned()));
    Ok(())
}

#[test]
fn an_unknown_kernel_comes_with_the_known_ones() -> Result<()> {
    let error = open(|_| {})?.kernel("demo.scael").unwrap_err();
    assert!(
        matches!(detail(&error), LoadError::NotFound { known, .. } if known == &["demo.scale"])
    );
    Ok(())
}

#[test]
fn a_slice_past_the_end_has_its_range() -> Result<()> {
    let buffer = open(|_| {})?.alloc::<u32>("x", 4)?;
    let error = buffer.slice(2..=4).unwrap_err();
    assert!(matches!(
        detail(&error),
        RangeError::OutOfBounds { range, len: 4, .. } if *range == (2..5)
    ));
    Ok(())
}

#[test]
fn out_of_memory_has_the_limit_and_the_holders() -> Result<()> {
    let device = open(|options| options.memory.device = Limit::Bytes(4096))?;
    let _held = device.alloc::<u8>("held", 3072)?;
    let error = device.alloc::<u8>("wanted", 2048).unwrap_err();

    let detail: &OutOfMemory = detail(&error);
    assert_eq!(detail.needed_bytes, 2048);
    assert_eq!(detail.used_bytes, 3072);
    assert_eq!(detail.limit, MemoryLimit::Device);
    assert_eq!(
        error.to_string(),
        "out of device memory: buffer `wanted` needs 2 KiB, with 3 KiB in use and 3 KiB reserved \
         of the 4 KiB that `memory.device` allows; the largest holders: `held` 3 KiB"
    );
    Ok(())
}

#[test]
fn a_missing_wait_has_both_commands_and_their_common_bytes() -> Result<()> {
    let device = open(|options| options.ordering = Ordering::Strict)?;
    let a = device.stream("a")?;
    let b = device.stream("b")?;
    let x = device.alloc::<u32>("x", 8)?;
    a.zero(&x.slice(..4)?)?;
    let error = b.download(&x.slice(2..)?).unwrap_err();

    assert_eq!(detail::<MissingOrder>(&error).bytes, 8..16);
    assert_eq!(
        error.to_string(),
        "`copy to host` on stream `b` reads bytes 8..16 of buffer `x`, which `fill` on stream `a` \
         writes, and nothing orders the two; record an event on `a` and make `b` wait for it"
    );
    Ok(())
}

#[test]
fn the_error_of_a_callback_is_the_source_of_the_failure() -> Result<()> {
    let stream = open(|_| {})?.stream("main")?;
    stream.call("check", || {
        Err(Error::new(ErrorKind::InvalidInput, "no hits"))
    })?;
    let failure = stream.synchronize().unwrap_err();

    assert_eq!(failure.cause().unwrap().message, "no hits");
    let source: &Error = failure.source().unwrap().downcast_ref().unwrap();
    assert_eq!(source.kind(), ErrorKind::InvalidInput);
    Ok(())
}
