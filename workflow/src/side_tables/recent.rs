//! The files of one side table that inputs have needed lately.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use septum_core::Result;

use crate::SideTable;

const MAX_FILES: usize = 16;
/// What the files before the latest may hold on their devices.
const MAX_OLDER_BYTES: usize = 256 << 20;

/// The one that was needed last comes first. A table that is dropped here lasts until its events have
/// ended.
#[derive(Default)]
pub(super) struct RecentFiles(Mutex<VecDeque<Arc<Entry>>>);

struct Entry {
    path: PathBuf,
    /// Whoever needs it first opens it, and holds up only those who need the same.
    table: OnceLock<Result<SideTable>>,
}

impl Entry {
    fn size_bytes(&self) -> usize {
        match self.table.get() {
            Some(Ok(table)) => table.size_bytes(),
            _ => 0,
        }
    }
}

impl RecentFiles {
    /// The table of the file at `path`, which `open` makes unless it is here.
    pub fn get(&self, path: &Path, open: impl FnOnce() -> Result<SideTable>) -> Result<SideTable> {
        let entry = self.move_to_front(path);
        let table = entry.table.get_or_init(open).clone();
        if table.is_err() {
            // The file may yet be written.
            self.0.lock().retain(|other| !Arc::ptr_eq(other, &entry));
        }
        table
    }

    fn move_to_front(&self, path: &Path) -> Arc<Entry> {
        let mut entries = self.0.lock();
        let position = entries.iter().position(|entry| entry.path == path);
        let entry = position.and_then(|position| entries.remove(position));
        let entry = entry.unwrap_or_else(|| {
            Arc::new(Entry {
                path: path.to_owned(),
                table: OnceLock::new(),
            })
        });

        let mut older_bytes = 0;
        let fitting = entries.iter().take(MAX_FILES - 1).take_while(|older| {
            older_bytes += older.size_bytes();
            older_bytes <= MAX_OLDER_BYTES
        });
        let fitting = fitting.count();
        let dropped = entries.split_off(fitting);
        entries.push_front(entry.clone());

        // Freeing a table calls its device, so the lock goes first.
        drop(entries);
        drop(dropped);
        entry
    }

    /// Drops all but the latest, and returns whether there were any.
    pub fn drop_older(&self) -> bool {
        let mut entries = self.0.lock();
        let latest = entries.len().min(1);
        let dropped = entries.split_off(latest);
        drop(entries);
        !dropped.is_empty()
    }
}
