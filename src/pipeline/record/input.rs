//! Stores a run's input without its secrets, and reads it back with them.

use crate::domain::{Object, Run, Sealed, input};
use crate::error::Result;
use crate::mask::Mask;
use crate::workspace::Session;

/// The input as history shows it, and the same sealed if masking changed it. An input that was refused may be beyond
/// the limits. It is left out then, since it could not be read back.
pub fn storable(mask: &Mask, input: &Object) -> (Object, Option<Sealed>) {
    if input::check_size(input).is_err() {
        return (Object::new(), None);
    }
    let scope = mask.object(input);
    let whole = (scope != *input).then(|| mask.seal(input));
    (scope, whole)
}

/// The input that a stored run had, with its secrets back in place.
pub fn whole_input(session: &Session, mask: &Mask, run: &Run) -> Result<Object> {
    let Some(sealed) = session.store.whole_scope(run.run_id)? else {
        return Ok(run.scope.clone());
    };
    let id = run.run_id.short();
    mask.unseal(&sealed)
        .map_err(|error| error.within(format!("the input of run {id} cannot be used again")))
}
