//! A workspace for the unit tests of the layers above.

use tempfile::TempDir;

use super::{Session, Workspace};

/// `tools` is the text of its one file of tools. The session lasts as long as the folder.
pub fn scratch_session(tools: &str) -> (TempDir, Session) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    std::fs::create_dir(root.join("tools.d")).unwrap();
    std::fs::write(root.join("tools.d/all.yaml"), tools).unwrap();
    std::fs::write(root.join("tools.yaml"), "timezone: UTC").unwrap();
    let workspace = Workspace::load(root.to_owned(), &Default::default()).unwrap();
    let session = Session::open(workspace).unwrap();
    (folder, session)
}
