//! How much of the host's memory this process may use.

use std::fs;
use std::path::Path;

/// The memory that this process may use: the machine's, or less if a cgroup says so.
pub fn host_memory_bytes() -> u64 {
    let machine_bytes = physical_memory_bytes().unwrap_or(u64::MAX);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    match cgroup_limit_bytes(&groups, Path::new("/sys/fs/cgroup")) {
        Some(limit_bytes) => limit_bytes.min(machine_bytes),
        None => machine_bytes,
    }
}

fn physical_memory_bytes() -> Option<u64> {
    // SAFETY: `sysconf` only reads settings.
    let sysconf = |name| unsafe { libc::sysconf(name) };
    let pages = u64::try_from(sysconf(libc::_SC_PHYS_PAGES)).ok()?;
    let page_bytes = sysconf(libc::_SC_PAGESIZE).max(1) as u64;
    Some(pages.saturating_mul(page_bytes))
}

/// The lowest memory limit of the `groups` in `/proc/self/cgroup`, and of the groups above them.
fn cgroup_limit_bytes(groups: &str, mount: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    for line in groups.lines() {
        let fields: Vec<&str> = line.splitn(3, ':').collect();
        let [_hierarchy, controllers, group] = fields[..] else {
            continue;
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = mount.join(controllers).join(group);
            for name in limit_files(controllers) {
                limits.extend(read_limit_bytes(&folder.join(name)));
            }
        }
    }
    limits.into_iter().min()
}

/// The files that hold the memory limits of a group with these controllers.
fn limit_files(controllers: &str) -> &'static [&'static str] {
    if controllers.is_empty() {
        // This is cgroup v2. Past `memory.high`, which Slurm sets, a job is not killed but is
        // throttled almost to a halt.
        &["memory.max", "memory.high"]
    } else if controllers.split(',').any(|name| name == "memory") {
        &["memory.limit_in_bytes"]
    } else {
        &[]
    }
}

/// A group with no limit says `max`, or lacks the file.
fn read_limit_bytes(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_cgroup_and_those_above_it_counts() {
        let mount = tempfile::tempdir().unwrap();
        let write = |name: &str, value: &str| {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, value).unwrap();
        };
        let limit = |groups| cgroup_limit_bytes(groups, mount.path());
        write("job/step/memory.max", "max\n");
        assert_eq!(limit("0::/job/step\n"), None);
        write("job/memory.max", "900\n");
        assert_eq!(limit("0::/job/step\n"), Some(900));
        write("job/step/memory.high", "700\n");
        assert_eq!(limit("0::/job/step\n"), Some(700));
        write("memory/job/memory.limit_in_bytes", "500\n");
        assert_eq!(limit("5:cpu:/job\n4:memory:/job\n0::/\n"), Some(500));
    }
}
