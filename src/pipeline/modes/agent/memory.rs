//! What an agent is reminded of from its earlier runs.

use crate::domain::{MemoryMode, Message};
use crate::error::Result;
use crate::limits;
use crate::pipeline::excerpt::cut;
use crate::pipeline::gate::Permit;
use crate::pipeline::journal;

/// The earlier messages that the conversation starts from. This also gives the run its `session_id`, which a chain of
/// such runs shares.
pub fn recall(permit: &Permit, mode: MemoryMode) -> Result<Vec<Message>> {
    let store = permit.store();
    let remembers = mode == MemoryMode::Persistent && !permit.origin().options.fresh;
    let turn_before = match &permit.origin().options.turn {
        Some(turn) if permit.is_root() => turn.after,
        _ => None,
    };
    let (earlier, room) = match turn_before {
        Some(run_id) => (store.run(run_id)?, limits::CONVERSATION_BYTES),
        None if remembers => (
            store.conversation_before(&permit.run())?,
            limits::MEMORY_BYTES,
        ),
        None => (None, 0),
    };
    let earlier = match earlier {
        Some(earlier) if journal::may_remember(permit, &earlier)? => Some(earlier),
        _ => None,
    };
    let session_id = earlier
        .as_ref()
        .and_then(|earlier| earlier.session_id.clone());
    permit.update(|run| run.session_id = session_id.or_else(|| Some(run.run_id.to_string())));
    let Some(earlier) = earlier else {
        return Ok(Vec::new());
    };

    let last_attempt = store
        .messages(earlier.run_id)?
        .into_iter()
        .filter(|stored| stored.attempt == earlier.attempts);
    let mut messages: Vec<Message> = last_attempt.map(|stored| stored.message).collect();
    if Message::latest_turns(&messages, room).is_empty() {
        for message in &mut messages {
            if let Message::Tool(result) = message {
                result.content = cut(&result.content, limits::CONDENSED_RESULT_BYTES);
            }
        }
    }
    Ok(Message::latest_turns(&messages, room).to_vec())
}
