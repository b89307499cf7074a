//! `mode: ops`: reads or changes the workspace's own runs and definitions.

use serde_json::Value;

use crate::domain::OpsAction;
use crate::error::Result;
use crate::pipeline::gate::Permit;
use crate::sql::Durability;

pub fn execute(permit: &Permit, action: &OpsAction) -> Result<Value> {
    let session = permit.tree().recorder.session;
    let caller = permit.origin().caller.limits();
    let shown = session
        .operations()?
        .perform(session, action.operation, permit.input(), caller)?;
    // What this tree quotes of another must become private when that one does.
    let cid = permit.run().cid;
    for tree in shown.trees {
        if tree != cid && session.store.uses_journal(tree)? {
            session.store.note_journal_use(cid)?;
            session
                .store
                .write(Durability::Normal, |tx| tx.pass_on_sources(tree, cid))?;
        }
    }
    // A definition's text may spell out a secret, and nothing has masked that yet.
    Ok(permit.mask().value(shown.output))
}
