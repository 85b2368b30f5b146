//! Memory that a host program owns: imported buffers, and its own allocator.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use septum_core::{Device, ErrorKind, ExternalAllocator, Options, Result};
use septum_cpu as _;

fn device() -> Result<Device> {
    Device::open(&Options::default())
}

#[test]
fn an_imported_buffer_is_used_in_place_and_keeps_its_owner() -> Result<()> {
    let device = device()?;
    let stream = device.stream("main")?;
    let mut values = vec![1_u32, 2, 3];
    let owner = Arc::new(());

    let address = values.as_mut_ptr() as u64;
    // SAFETY: the vector outlives the buffer, and is read only after the wait.
    let buffer = unsafe { device.import::<u32>("mine", address, 4, 2, owner.clone()) }?;
    let gate = stream.gate("drop the buffer first")?;
    stream.fill(&buffer, 7)?;
    drop(buffer);
    assert_eq!(Arc::strong_count(&owner), 2);

    gate.open();
    stream.synchronize()?;
    assert_eq!(Arc::strong_count(&owner), 1);
    assert_eq!(values, [1, 7, 7]);
    Ok(())
}

#[test]
fn imported_host_values_are_neither_copied_nor_written() -> Result<()> {
    let device = device()?;
    let stream = device.stream("main")?;

    let buffer = stream.import_host("mine", vec![1_u32; 1000])?;
    assert_eq!(device.memory_report()?.peak_bytes, 0);
    let refusal = stream.fill(&buffer, 7).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
    assert_eq!(stream.read(&buffer)?, [1; 1000]);
    Ok(())
}

#[test]
fn a_cast_needs_an_alignment_that_the_memory_has() -> Result<()> {
    let stream = device()?.stream("main")?;
    let bytes: Arc<[u64]> = [0; 4].into();

    struct Unaligned(Arc<[u64]>);
    impl AsRef<[u8]> for Unaligned {
        fn as_ref(&self) -> &[u8] {
            &bytemuck::cast_slice(&self.0)[4..20]
        }
    }
    let buffer = stream.import_host("odd", Unaligned(bytes))?;
    assert_eq!(buffer.cast::<u32>()?.len(), 4);
    assert!(buffer.cast::<u64>().is_err());
    Ok(())
}

/// Counts the bytes that it has handed out.
struct CountingAllocator(Arc<AtomicUsize>);

fn layout(size_bytes: usize) -> Layout {
    Layout::from_size_align(size_bytes, 256).unwrap()
}

// SAFETY: the memory is new, zeroed, and aligned to 256 bytes.
unsafe impl ExternalAllocator for CountingAllocator {
    fn allocate(&self, size_bytes: usize) -> Result<u64> {
        self.0.fetch_add(size_bytes, SeqCst);
        // SAFETY: no slab is empty.
        let address = unsafe { alloc_zeroed(layout(size_bytes)) };
        assert!(!address.is_null());
        Ok(address as u64)
    }

    unsafe fn free(&self, address: u64, size_bytes: usize) {
        self.0.fetch_sub(size_bytes, SeqCst);
        // SAFETY: `allocate` gave this address for this layout.
        unsafe { dealloc(address as *mut u8, layout(size_bytes)) }
    }
}

#[test]
fn a_programs_allocator_gives_the_device_memory_and_gets_it_all_back() -> Result<()> {
    let held_bytes = Arc::new(AtomicUsize::new(0));
    let allocator = CountingAllocator(held_bytes.clone());
    let device = Device::open_with_allocator(&Options::default(), allocator)?;

    let stream = device.stream("main")?;
    let buffer = stream.upload("x", &vec![5_u8; 1 << 20])?;
    assert!(stream.read(&buffer)? == vec![5; 1 << 20]);
    assert!(held_bytes.load(SeqCst) >= 1 << 20);

    drop((buffer, stream, device));
    assert_eq!(held_bytes.load(SeqCst), 0);
    Ok(())
}
