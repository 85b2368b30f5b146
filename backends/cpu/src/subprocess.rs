//! What a compilation has outside the process: a temporary folder and a running compiler.
//!
//! Destructors do not run when a signal ends the process, and a compiler is in a process group of
//! its own, which Ctrl-C does not reach. So both are listed here, for [`stop_compilers`].

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use septum_core::{Error, Result};
use tempfile::TempDir;

use crate::error::FolderFull;

/// Where to put a temporary folder if `TMPDIR` cannot hold it.
const FALLBACK_PARENTS: [&str; 2] = ["/tmp", "/dev/shm"];
/// A folder that cannot take this much more counts as full.
const MIN_FREE_BYTES: usize = 2 << 20;

/// What must be cleaned up if a signal ends the process.
struct CleanupList {
    folders: Vec<PathBuf>,
    process_groups: Vec<libc::pid_t>,
}

/// Folders and compilers are created under this lock, so none exists that it does not list.
static CLEANUP: Mutex<CleanupList> = Mutex::new(CleanupList {
    folders: Vec::new(),
    process_groups: Vec::new(),
});

/// Kills each running compiler with its children, and removes the compilers' temporary folders.
///
/// It is for a program that is about to end on a signal. Call it once, from an ordinary thread and
/// not from a signal handler, and then end the process: each thread that is compiling, or starts
/// to, blocks forever, so that it neither starts a compiler nor reports the killed one.
pub fn stop_compilers() {
    let cleanup = CLEANUP.lock();
    for &group in &cleanup.process_groups {
        kill_group(group);
    }
    for folder in &cleanup.folders {
        remove_with_retries(folder);
    }
    // Keeping the lock is what blocks the other threads.
    std::mem::forget(cleanup);
}

/// Removes a folder to which a dying compiler, or one of our threads, may still add a file.
fn remove_with_retries(folder: &Path) {
    const ATTEMPTS: u32 = 100;
    const RETRY_DELAY: Duration = Duration::from_millis(10);

    for _ in 0..ATTEMPTS {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            return;
        }
        std::thread::sleep(RETRY_DELAY);
    }
}

fn kill_group(group: libc::pid_t) {
    // SAFETY: the signal goes to the group that was made for one of our children.
    unsafe { libc::kill(-group, libc::SIGKILL) };
}

/// A temporary folder that only this user can enter. Dropping it removes it.
pub(crate) struct TempFolder {
    path: PathBuf,
}

impl TempFolder {
    pub fn new() -> Result<Self> {
        let parent = std::env::temp_dir();
        let mut cleanup = CLEANUP.lock();
        let folder = match create_private_folder(&parent) {
            Ok(folder) => folder,
            Err(source) => FALLBACK_PARENTS
                .iter()
                .find_map(|fallback| create_private_folder(Path::new(fallback)).ok())
                .ok_or_else(|| Error::io("make a folder in", &parent, source))?,
        };

        let path = folder.keep();
        cleanup.folders.push(path.clone());
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the folder has too little space for a compiler's files.
    ///
    /// A compiler cannot be relied on to say so: its messages go to the same folder. It also
    /// removes its files when it fails, so the folder need not be quite full any more.
    pub fn check_space(&self) -> Result<(), FolderFull> {
        use io::ErrorKind::{QuotaExceeded, StorageFull};

        match self.write_test_file() {
            Err(source) if matches!(source.kind(), StorageFull | QuotaExceeded) => {
                Err(FolderFull {
                    path: self.path.parent().unwrap_or(&self.path).to_owned(),
                    source,
                })
            }
            _ => Ok(()),
        }
    }

    fn write_test_file(&self) -> io::Result<()> {
        let mut file = tempfile::tempfile_in(&self.path)?;
        file.write_all(&vec![1; MIN_FREE_BYTES])?;
        // A network file system reports a quota only now.
        file.sync_data()
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
        CLEANUP.lock().folders.retain(|path| *path != self.path);
    }
}

fn create_private_folder(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix("septum-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

/// A child in a process group of its own, so that its children can be killed with it.
pub(crate) struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut cleanup = CLEANUP.lock();
        let group = Self {
            leader: command.process_group(0).spawn()?,
        };
        cleanup.process_groups.push(group.id());
        Ok(group)
    }

    fn id(&self) -> libc::pid_t {
        self.leader.id() as libc::pid_t
    }

    /// Waits for the child. Past `timeout` the group is killed, and there is no status.
    pub fn wait(mut self, timeout: Option<Duration>) -> io::Result<Option<ExitStatus>> {
        let Some(timeout) = timeout else {
            return self.leader.wait().map(Some);
        };

        // Nothing is sent. Dropping the sender tells the watchdog that the child has ended.
        let (sender, receiver) = mpsc::channel::<()>();
        let group = self.id();
        let watchdog = std::thread::Builder::new().spawn(move || {
            let timed_out = receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
            if timed_out {
                kill_group(group);
            }
            timed_out
        });

        let status = self.leader.wait();
        drop(sender);
        // If the watchdog could not be started, the child had no time limit.
        let timed_out = watchdog.is_ok_and(|watchdog| watchdog.join().unwrap_or(false));

        let status = status?;
        Ok(if timed_out { None } else { Some(status) })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let id = self.id();
        CLEANUP.lock().process_groups.retain(|&group| group != id);
    }
}
