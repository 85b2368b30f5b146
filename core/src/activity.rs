//! Which input a thread works on, and which kernel it runs, for the report of a crash or a stall.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::names::{AtomicName, Name};

thread_local! {
    // These two need no set-up and no destructor, so a signal handler may read them.
    static INPUT: Cell<Option<Name>> = const { Cell::new(None) };
    static RUNNING: Cell<Option<Activity>> = const { Cell::new(None) };
    /// `RUNNING`, as other threads see it.
    static SHARED: Arc<SharedActivity> = SharedActivity::register();
}

/// An entry for each thread that has run a kernel.
static THREADS: Mutex<Vec<Weak<SharedActivity>>> = Mutex::new(Vec::new());

/// Says that this thread works on the input `name`, until the result is dropped.
///
/// Each kernel that the thread launches meanwhile carries the name, on whichever thread it runs,
/// and so do those that the bodies of [`Device::for_each`](crate::Device::for_each) launch. The
/// report of a stall or a crash then has it. One copy of each name is kept until the process ends,
/// so name files, and not single events.
///
/// ```
/// let scope = septum_core::working_on("hits.csv");
/// assert_eq!(septum_core::current_input(), Some("hits.csv"));
/// drop(scope);
/// assert_eq!(septum_core::current_input(), None);
/// ```
pub fn working_on(name: &str) -> InputScope {
    InputScope {
        outer: INPUT.replace(Some(Name::new(name))),
        not_send: PhantomData,
    }
}

/// The input that this thread is [`working_on`]. A signal handler may call this.
pub fn current_input() -> Option<&'static str> {
    INPUT.get().map(Name::as_str)
}

/// Lasts as long as a thread works on one input. See [`working_on`].
#[derive(Debug)]
#[must_use = "the name is dropped together with this"]
pub struct InputScope {
    outer: Option<Name>,
    /// It must end on the thread on which it began.
    not_send: PhantomData<*const ()>,
}

impl Drop for InputScope {
    fn drop(&mut self) {
        INPUT.set(self.outer);
    }
}

/// A kernel, and the input that it was launched for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Activity {
    kernel: Name,
    input: Option<Name>,
}

impl Activity {
    /// A launch of `kernel` by this thread, now.
    #[inline]
    pub(crate) fn launched(kernel: Name) -> Self {
        Self {
            kernel,
            input: INPUT.get(),
        }
    }

    /// What this thread runs now. A signal handler may call this.
    pub fn on_this_thread() -> Option<Self> {
        RUNNING.get()
    }

    /// What the threads of this process run now, each once. Kernels on a GPU are not among them.
    pub fn on_all_threads() -> Vec<Self> {
        let mut all = Vec::new();
        for thread in THREADS.lock().iter().filter_map(Weak::upgrade) {
            if let Some(activity) = thread.load()
                && !all.contains(&activity)
            {
                all.push(activity);
            }
        }
        all
    }

    /// The kernel's qualified name.
    pub fn kernel(self) -> &'static str {
        self.kernel.as_str()
    }

    /// The input, if the launching thread was [`working_on`] one.
    pub fn input(self) -> Option<&'static str> {
        self.input.map(Name::as_str)
    }

    /// Calls `kernel`, and notes meanwhile that this thread runs it.
    /// It is for backends that compute on the host. `kernel` must not unwind.
    #[inline]
    pub fn run(self, kernel: impl FnOnce()) {
        let outer = RUNNING.replace(Some(self));
        publish(Some(self));
        kernel();
        RUNNING.set(outer);
        publish(outer);
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}`", self.kernel())?;
        if let Some(input) = self.input() {
            write!(f, " on input `{input}`")?;
        }
        Ok(())
    }
}

/// One thread's activity. It has a cache line to itself, since every launch writes it.
///
/// A reader that comes between two kernels may pair the name of one with the input of the other.
/// That is the price of taking no lock, and cannot happen to a kernel that hangs.
#[derive(Default)]
#[repr(align(128))]
struct SharedActivity {
    kernel: AtomicName,
    input: AtomicName,
}

impl SharedActivity {
    fn register() -> Arc<Self> {
        let own = Arc::default();
        let mut threads = THREADS.lock();
        threads.retain(|thread| thread.strong_count() > 0);
        threads.push(Arc::downgrade(&own));
        own
    }

    fn load(&self) -> Option<Activity> {
        Some(Activity {
            kernel: self.kernel.load()?,
            input: self.input.load(),
        })
    }
}

/// Shows other threads what this one runs.
#[inline]
fn publish(activity: Option<Activity>) {
    let kernel = activity.map(|activity| activity.kernel);
    let input = activity.and_then(|activity| activity.input);
    // A thread that is ending may still run kernels, when it drops the last handle of a device.
    let _ = SHARED.try_with(|own| {
        own.input.store(input);
        own.kernel.store(kernel);
    });
}
