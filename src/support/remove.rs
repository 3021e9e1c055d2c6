//! Removes a folder, whatever a judged program did to its permissions.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Removes a file or a folder, if it exists.
pub fn remove_all(path: &Path) {
    // Another thread may still be adding files, so one attempt is not always enough.
    for _ in 0..5 {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        if fs::symlink_metadata(path).is_err() {
            return;
        }
        restore_permissions(path);
    }
}

/// Each folder must be made readable before it is listed, so this walk is not walkdir's.
fn restore_permissions(path: &Path) {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        if fs::symlink_metadata(&path).is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&path, Permissions::from_mode(0o700));
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| entry.path()));
        }
    }
}
