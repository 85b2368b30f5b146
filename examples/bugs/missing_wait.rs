//! A program that places its own events can forget a wait. Its tests find that with the `check`
//! profile.

use septum::config::Layers;
use septum::{Device, Result};

/// The bug: nothing makes the download wait for the upload.
fn copy_without_wait(device: &Device) -> Result<Vec<u32>> {
    let upload = device.stream("upload")?;
    let download = device.stream("download")?;

    let hits = upload.upload("hits", &[1, 2, 3])?;
    download.read(&hits)
}

/// The fix: an event orders the two streams.
fn copy_with_wait(device: &Device) -> Result<Vec<u32>> {
    let upload = device.stream("upload")?;
    let download = device.stream("download")?;

    let hits = upload.upload("hits", &[1, 2, 3])?;
    download.wait(&upload.record()?)?;
    download.read(&hits)
}

fn main() -> Result<()> {
    let config = Layers::new().file("check")?.build()?;
    let device = Device::open(config.options())?;

    // The error names both streams, the bytes that they share, and the fix.
    let error = copy_without_wait(&device).expect_err("the wait is missing");
    let message = error.to_string();
    println!("{message}");
    for part in [
        "`upload`",
        "`download`",
        "bytes 0..12 of buffer `hits`",
        "wait",
    ] {
        assert!(message.contains(part));
    }

    assert_eq!(copy_with_wait(&device)?, [1, 2, 3]);
    Ok(())
}
