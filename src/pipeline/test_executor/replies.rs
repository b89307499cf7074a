//! Answers for every model with a test's `replies`.

use serde_json::{Value, json};

use super::TestExecutor;
use crate::domain::{Arguments, Finish, Message, Name, Reply, ToolCall};
use crate::error::Error;
use crate::llm::{ModelBackend, ModelCaller, ModelFailure, ModelRequest};
use crate::text;
use crate::workspace::test_case::{self, MockAction};
use crate::yaml::YamlPlace;

impl ModelBackend for TestExecutor<'_> {
    fn reply(&self, request: ModelRequest, _: &mut ModelCaller) -> Result<Reply, ModelFailure> {
        let asker = request.asker;
        let mut conversations = self.conversations.lock();
        let (index, given) = conversations.get_mut(asker).ok_or_else(Error::own_fault)?;
        let Some((index, mock)) = index.map(|index| (index, &self.test.mocks[index])) else {
            let error = Error::failed(format!("{asker} asked its model, and it has no mock"));
            let mock = Some((Name::parse(asker)?, json!({"replies": ["…"]})));
            let place = YamlPlace::default().key("mocks").at_key();
            return Err(self
                .fault(place, error.hint("add this under `mocks`"), mock)
                .into());
        };
        let MockAction::Converse { replies, .. } = &mock.act else {
            return Err(Error::own_fault().into());
        };
        let Some(reply) = replies.get(*given) else {
            let last = text::shorten(request.messages.last().map_or("", Message::text), 300);
            let error = Error::failed(format!(
                "{asker} asked its model once more than it has replies, after: {last}"
            ));
            return Err(self
                .fault(
                    mock.tool.place.clone(),
                    error.hint("add one to its `replies`"),
                    None,
                )
                .into());
        };
        *given += 1;
        self.observations
            .lock()
            .used
            .entry(index)
            .and_modify(|most| *most = (*most).max(*given));
        match &reply.error {
            Some(message) => Err(Error::failed(message).into()),
            None => Ok(as_from_a_model(reply, request.messages.len())),
        }
    }
}

fn as_from_a_model(reply: &test_case::MockReply, position: usize) -> Reply {
    let call = |(index, (tool, arguments)): (usize, &(String, Value))| ToolCall {
        id: format!("call_{position}_{index}"),
        name: Name::parse(tool).map_or_else(|_| tool.clone(), |name| name.to_wire()),
        arguments: Arguments::read(arguments),
    };
    Reply {
        content: reply.text.clone(),
        tool_calls: reply.calls.iter().enumerate().map(call).collect(),
        finish: reply.finish.unwrap_or(if reply.calls.is_empty() {
            Finish::Answered
        } else {
            Finish::Calls
        }),
        model: "test/mock".into(),
        usage: Default::default(),
        cache: Default::default(),
        native: Value::Null,
    }
}
