//! A state folder on a small disk of its own, which a test can really fill.

use std::path::PathBuf;
use std::process::Command;

use super::{Output, Scratch};

/// This variable is set in the copy of the test program that may mount.
const INSIDE: &str = "TOOLS_TEST_MAY_MOUNT";

/// Runs `body` in a copy of this test that has mounts of its own. `name` is the test's full name. Where the
/// machine allows no such mounts, `body` runs here, and `Disk::under` gives nothing.
pub fn with_own_mounts(name: &str, body: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() || !can_mount() {
        return body();
    }
    let mut copy = Command::new("unshare");
    copy.arg("-rm")
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", name, "--nocapture"])
        .env(INSIDE, "1");
    let output = Output::of(&mut copy);
    print!("{}{}", output.stdout, output.stderr);
    output.success().stdout_has("1 passed");
}

fn can_mount() -> bool {
    let folder = tempfile::tempdir().unwrap();
    Command::new("unshare")
        .args(["-rm", "mount", "-t", "tmpfs", "tmpfs"])
        .arg(folder.path())
        .output()
        .is_ok_and(|output| output.status.success())
}

/// A mounted disk. It must be dropped before its `Scratch`, which cannot remove a mounted folder.
pub struct Disk(PathBuf);

impl Disk {
    /// Mounts a disk on the state folder of a workspace that has none yet.
    pub fn under(scratch: &Scratch) -> Option<Self> {
        std::env::var_os(INSIDE)?;
        let folder = scratch.path(".tools");
        std::fs::create_dir(&folder).unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=24m,mode=700", "tmpfs"]);
        Output::of(mount.arg(&folder)).success();
        Some(Self(folder))
    }

    pub fn fill(&self) {
        let mut filler = std::fs::File::create(self.0.join("filler")).unwrap();
        let error = std::io::copy(&mut std::io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    pub fn is_full(&self) -> bool {
        self.0.join("filler").exists()
    }

    pub fn free(&self) {
        // A child that another thread is starting may still have the file open, so removing it would not be enough.
        std::fs::write(self.0.join("filler"), "").unwrap();
        std::fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("-l").arg(&self.0).status();
    }
}
