//! Closures that cross the interface.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use septum_core::catch_panic;

/// `SeptumCall`. Dropping one gives it up.
#[repr(C)]
pub(crate) struct Call {
    data: *mut c_void,
    finish: unsafe extern "C" fn(data: *mut c_void, should_run: u32),
}

// SAFETY: the header lets any thread finish a call.
unsafe impl Send for Call {}

impl Call {
    pub fn new(code: impl FnOnce() + Send + 'static) -> Self {
        // SAFETY: it borrows nothing, and may go to any thread.
        unsafe { Self::borrowing(code) }
    }

    /// # Safety
    ///
    /// It is finished on this thread, while all that `code` borrows is alive.
    pub unsafe fn borrowing<F: FnOnce()>(code: F) -> Self {
        unsafe extern "C" fn finish<F: FnOnce()>(data: *mut c_void, should_run: u32) {
            // SAFETY: this is the box from below, and a call is finished at most once.
            let code = unsafe { Box::from_raw(data.cast::<F>()) };
            // There is nobody to report a panic to.
            let _ = catch_panic(|| {
                if should_run != 0 {
                    code();
                }
            });
        }

        Self {
            data: Box::into_raw(Box::new(code)).cast(),
            finish: finish::<F>,
        }
    }

    pub fn run(self) {
        let call = ManuallyDrop::new(self);
        // SAFETY: it is not finished again.
        unsafe { (call.finish)(call.data, 1) };
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // SAFETY: it has not been finished.
        unsafe { (self.finish)(self.data, 0) };
    }
}

/// `SeptumOutput`
#[repr(C)]
pub(crate) struct Output {
    host: *mut c_void,
    add: unsafe extern "C" fn(host: *mut c_void, bytes: *const u8, size_bytes: usize),
}

impl Output {
    /// Lends `call` an output, and gives its result with the items that were added.
    pub fn collect<T>(call: impl FnOnce(&Self) -> T) -> (T, Vec<Vec<u8>>) {
        unsafe extern "C" fn add(items: *mut c_void, bytes: *const u8, size_bytes: usize) {
            // SAFETY: the list is that from below, and the header has the backend pass its bytes.
            unsafe {
                let bytes = septum_sdk::abi::read_slice(bytes, size_bytes).unwrap_or_default();
                (*items.cast::<Vec<Vec<u8>>>()).push(bytes.to_vec());
            }
        }

        let mut items: Vec<Vec<u8>> = Vec::new();
        let output = Self {
            host: (&raw mut items).cast(),
            add,
        };
        (call(&output), items)
    }

    pub fn add(&self, item: impl AsRef<[u8]>) {
        let bytes = item.as_ref();
        // SAFETY: an output is valid as long as it is lent.
        unsafe { (self.add)(self.host, bytes.as_ptr(), bytes.len()) };
    }
}
