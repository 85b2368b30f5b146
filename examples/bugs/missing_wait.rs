//! The bug of a program that places its own events, and how its own tests find it: with the profile `check`.

use septum::config::Layers;
use septum::{Device, Result};

fn copy_on_two_streams(device: &Device, is_fixed: bool) -> Result<Vec<u32>> {
    let (upload, download) = (device.stream("upload")?, device.stream("download")?);
    let hits = upload.upload("hits", &[1, 2, 3])?;
    if is_fixed {
        download.wait(&upload.record()?)?;
    }
    download.read(&hits)
}

fn main() -> Result<()> {
    let device = Device::open(Layers::new().file("check")?.build()?.options())?;
    let finding = copy_on_two_streams(&device, false)
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default();
    println!("{finding}");
    assert!(
        [
            "`upload`",
            "`download`",
            "bytes 0..12 of buffer `hits`",
            "wait"
        ]
        .iter()
        .all(|word| finding.contains(word))
    );
    assert_eq!(copy_on_two_streams(&device, true)?, [1, 2, 3]);
    Ok(())
}
