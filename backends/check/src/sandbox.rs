//! Copies of a launch's arguments, far apart in memory that a child process shares, and that child.

use std::io::{self, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::time::Duration;

/// Each copy lies in the middle of a slot of its own. No 32-bit index leads from one copy to another.
pub(crate) const SLOT_BITS: u32 = 36;

pub(crate) struct Sandbox {
    pub base: usize,
    slots: usize,
}

/// How a child ended.
pub(crate) enum End {
    /// With what it wrote.
    Returned(Vec<u8>),
    Signal(i32),
    TooLate,
}

impl Sandbox {
    /// Takes addresses only, and no memory.
    pub fn new(slots: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the system picks addresses that nothing uses.
        let base = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                slots << SLOT_BITS,
                libc::PROT_NONE,
                flags,
                -1,
                0,
            )
        };
        if base == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self {
                base: base as usize,
                slots,
            })
        }
    }

    pub fn address(&self, slot: usize) -> usize {
        self.base + (slot << SLOT_BITS) + (1 << (SLOT_BITS - 1))
    }

    /// Gives a slot a copy of `bytes`, and its address.
    pub fn put(&mut self, slot: usize, bytes: &[u8]) -> io::Result<usize> {
        let (address, flags) = (
            self.address(slot),
            libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_FIXED,
        );
        if bytes.len() > 1 << (SLOT_BITS - 1) {
            return Err(io::Error::other("a span is too large to check"));
        }
        // SAFETY: the range is inside the slot's addresses.
        unsafe {
            if libc::mmap(
                address as _,
                bytes.len().max(1),
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            ) == libc::MAP_FAILED
            {
                return Err(io::Error::last_os_error());
            }
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len());
        }
        Ok(address)
    }

    /// # Safety
    ///
    /// The slot was given this many bytes, and no child is running.
    pub unsafe fn get(&self, slot: usize, size_bytes: usize) -> &[u8] {
        // SAFETY: the caller's duties.
        unsafe { std::slice::from_raw_parts(self.address(slot) as *const u8, size_bytes) }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the addresses any more.
        unsafe { libc::munmap(self.base as _, self.slots << SLOT_BITS) };
    }
}

/// Runs `work` in a child, which may write one short message and end itself.
///
/// # Safety
///
/// `work` takes no lock that another thread could hold, apart from the allocator's.
pub(crate) unsafe fn in_child(
    timeout: Option<Duration>,
    work: impl FnOnce(PipeWriter),
) -> io::Result<End> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: the child runs only `work`, and leaves without unwinding into the parent's frames.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::setrlimit(
                libc::RLIMIT_CORE,
                &libc::rlimit {
                    rlim_cur: 0,
                    rlim_max: 0,
                },
            );
            crate::crash::SIGNALS
                .into_iter()
                .chain([libc::SIGALRM])
                .for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            libc::alarm(timeout.map_or(0, |timeout| timeout.as_secs_f64().ceil() as u32));
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(writer))).is_err() {
                libc::abort();
            }
            libc::_exit(0);
        }
        let mut status = 0;
        while child < 0 || libc::waitpid(child, &mut status, 0) < 0 {
            let cause = io::Error::last_os_error();
            if child < 0 || cause.kind() != io::ErrorKind::Interrupted {
                return Err(cause);
            }
        }
        if libc::WIFSIGNALED(status) {
            return Ok(if libc::WTERMSIG(status) == libc::SIGALRM {
                End::TooLate
            } else {
                End::Signal(libc::WTERMSIG(status))
            });
        }
        // Other streams' children may hold the pipe open, so its end is not waited for.
        libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
        let mut message = Vec::new();
        let _would_block = reader.read_to_end(&mut message);
        Ok(End::Returned(message))
    }
}
