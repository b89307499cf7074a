//! One attempt's conversation with a model. Everything enters it masked, and is stored before the next request.

use std::ops::Range;

use serde_json::Value;

use crate::domain::{Arguments, Finish, Message, Object, Reply};
use crate::error::{Error, Result};
use crate::llm::{
    self, Client, Model, ModelBackend, ModelCaller, ModelFailure, ModelFailureKind, ModelRequest,
    ReplyProgress, ToolSpec,
};
use crate::mask::Mask;
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::budget::{CostMeter, Exchange};
use crate::pipeline::gate::{Permit, RetryAdvice};

/// The checkpoint that holds `Dialogue::latest`.
const LATEST: &str = "latest_replies";

pub struct Dialogue<'a> {
    permit: &'a Permit<'a>,
    /// `None` when something else answers for the tree's models.
    service: Option<(Model, Client)>,
    max_tokens: Option<u32>,
    options: &'a Object,
    /// The system prompt if there is one, what is remembered of earlier runs, then this run's own messages.
    messages: Vec<Message>,
    remembered: Range<usize>,
    /// The last reply and the paused ones that it continues. They are not masked, since their calls go on to tools.
    latest: Vec<Reply>,
    /// How many of the messages are in the store as they are here.
    saved: usize,
}

impl<'a> Dialogue<'a> {
    /// Opens the conversation. It is empty, unless the attempt is being resumed and had begun to talk before it parked.
    pub fn open(
        permit: &'a Permit<'a>,
        max_tokens: Option<u32>,
        options: &'a Object,
    ) -> Result<Self> {
        let workspace = permit.workspace();
        let mut service = None;
        if permit.tree().model_override.is_none() {
            let model = permit.origin().model_for(workspace, permit.tool())?;
            service = Some((
                model.clone(),
                Client::new(model, |name| workspace.variable(name))?,
            ));
        }

        let mut stored = Vec::new();
        if permit.is_resumed() {
            stored = permit.store().messages(permit.run_id())?;
            stored.retain(|message| message.attempt == permit.run().attempts);
        }
        let start = stored
            .iter()
            .take_while(|first| matches!(first.message, Message::System { .. }))
            .count();
        let remembered = start..start + stored.iter().filter(|message| message.remembered).count();
        let messages: Vec<Message> = stored
            .into_iter()
            .map(|stored| masked(permit.mask(), stored.message))
            .collect();

        let mut turns = messages[remembered.end..].rsplit(|message| message.reply().is_none());
        let stored = turns
            .find(|replies| !replies.is_empty())
            .unwrap_or_default();
        let as_stored = || stored.iter().filter_map(Message::reply).cloned().collect();
        let latest = permit
            .record()
            .checkpoint(LATEST)?
            .unwrap_or_else(as_stored);
        Ok(Self {
            permit,
            service,
            max_tokens,
            options,
            saved: messages.len(),
            messages,
            remembered,
            latest,
        })
    }

    pub fn begin(&mut self, system: Option<String>, memory: Vec<Message>, prompt: String) {
        if let Some(content) = system.filter(|system| !system.trim().is_empty()) {
            self.push(Message::System { content });
        }
        self.remembered = self.messages.len()..self.messages.len() + memory.len();
        for message in memory {
            self.push(message);
        }
        self.push(Message::User { content: prompt });
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(masked(self.permit.mask(), message));
    }

    /// This run's messages, from its prompt on.
    pub fn own(&self) -> &[Message] {
        &self.messages[self.remembered.end..]
    }

    pub fn replies(&self) -> impl DoubleEndedIterator<Item = &Reply> {
        self.own().iter().filter_map(Message::reply)
    }

    pub fn last_reply(&self) -> Option<&Reply> {
        self.latest.last()
    }

    /// The text of the last reply, with the paused replies that it continues.
    pub fn answer(&self) -> String {
        self.latest
            .iter()
            .map(|reply| reply.content.as_str())
            .collect::<String>()
            .trim()
            .to_owned()
    }

    /// The command that prints this conversation, for a hint.
    pub fn how_to_read(&self) -> String {
        format!("`tools transcript {}`", self.permit.run_id().short())
    }

    /// Adds the model's next reply. One that must not be used is kept for the transcript, and is an error.
    pub fn ask(&mut self, tools: &[ToolSpec]) -> Result<()> {
        let permit = self.permit;
        let meter = CostMeter::of_run(&permit.tree().recorder, permit.record());
        let model = self.service.as_ref().map(|(model, _)| model.clone());
        let reply = loop {
            self.save()?;
            if let Some(model) = &model {
                meter.check(model)?;
            }
            match self.send(tools) {
                Ok(reply) => break reply,
                Err(ModelFailure {
                    cause: ModelFailureKind::ContextFull,
                    ..
                }) if !self.remembered.is_empty() => self.forget_older_half(),
                Err(ModelFailure { error, cause }) => {
                    if cause == ModelFailureKind::Declined {
                        permit.advise(RetryAdvice::Pointless);
                    }
                    return Err(error);
                }
            }
        };

        if reply.finish == Finish::Refused {
            permit.advise(RetryAdvice::Pointless);
        }
        let exchange = Exchange {
            usage: reply.usage,
            cache: reply.cache,
            bytes_sent: self.messages.iter().map(Message::bytes).sum(),
            bytes_received: reply.bytes(),
        };
        let charged = match &model {
            Some(model) => meter.charge(model, &exchange),
            None => Ok(()),
        };
        let is_usable = llm::check_finish(&reply);
        permit.update(|run| run.usage += reply.usage);

        if self.own().last().and_then(Message::reply).is_none() {
            self.latest.clear();
        }
        self.latest.push(reply.clone());
        self.permit.record().set_checkpoint(LATEST, &self.latest);
        self.push(Message::Assistant(reply));
        // The reply is stored even if it could not be charged, or must not be used.
        self.save()?;
        charged?;
        is_usable
    }

    fn send(&self, tools: &[ToolSpec]) -> Result<Reply, ModelFailure> {
        let permit = self.permit;
        let frontend = permit.frontend();
        let mask = permit.mask();
        let client = self
            .service
            .as_ref()
            .map(|(_, client)| client as &dyn ModelBackend);
        let backend = client
            .or(permit.tree().model_override)
            .ok_or_else(Error::own_fault)?;

        // JSON is of no use to a reader until it is whole.
        let is_shown = permit.is_root()
            && (permit.typed_message().is_some()
                || permit
                    .tool()
                    .output_schema
                    .as_ref()
                    .is_none_or(|schema| schema["type"] == "string"));
        let show =
            |bytes: &[u8]| frontend.send(Update::Writing(Some(&String::from_utf8_lossy(bytes))));
        let mut text = mask.stream();
        let mut listener = |progress: ReplyProgress| match progress {
            ReplyProgress::Text(piece) if is_shown => show(&text.push(piece.as_bytes())),
            ReplyProgress::Text(_) => {}
            ReplyProgress::Retrying { error, delay } => {
                text = mask.stream();
                if is_shown {
                    frontend.send(Update::Writing(None));
                }
                let error = &mask.error(error.clone());
                permit.update(|run| {
                    frontend.send(Update::Retrying {
                        run,
                        error,
                        delay,
                        is_output_dropped: false,
                    })
                });
            }
        };

        let request = ModelRequest {
            asker: permit.tool().name.as_str(),
            messages: &self.messages,
            tools,
            max_tokens: self.max_tokens,
            options: self.options,
        };
        let is_patient = permit.tree().recorder.ownership.is_job() && frontend.shutdown.is_some();
        let reply = backend.reply(
            request,
            &mut ModelCaller {
                stop: permit.stop(),
                is_patient,
                listener: &mut listener,
            },
        );

        if is_shown {
            // The rest is shown only for a whole reply. What is held back of one that broke off may be the start of a
            // secret.
            if reply.is_ok() {
                show(&text.finish());
            }
            frontend.send(Update::Writing(None));
        }
        reply
    }

    /// No API says how large a model's context is, so memory shrinks until the service accepts it.
    fn forget_older_half(&mut self) {
        let Range { start, end } = self.remembered;
        let memory = &self.messages[start..end];
        let half = memory.iter().map(Message::bytes).sum::<usize>() / 2;
        let kept = Message::latest_turns(&memory[1..], half).len();
        self.messages.drain(start..end - kept);
        self.remembered = start..start + kept;
        self.saved = start;
    }

    pub fn save(&mut self) -> Result<()> {
        if self.saved < self.messages.len() {
            let unsaved = self
                .messages
                .iter()
                .enumerate()
                .skip(self.saved)
                .map(|(index, message)| (message, self.remembered.contains(&index)));
            self.permit
                .store()
                .save_messages(&self.permit.run(), self.saved, unsaved)?;
            self.saved = self.messages.len();
        }
        Ok(())
    }
}

fn masked(mask: &Mask, mut message: Message) -> Message {
    match &mut message {
        Message::System { content } | Message::User { content } => *content = mask.text(content),
        Message::Tool(result) => result.content = mask.text(&result.content),
        Message::Assistant(reply) => {
            reply.content = mask.text(&reply.content);
            for call in &mut reply.tool_calls {
                call.name = mask.text(&call.name);
                call.arguments = match &call.arguments {
                    Arguments::Object(object) => Arguments::Object(mask.object(object)),
                    Arguments::Malformed(text) => Arguments::Malformed(mask.text(text)),
                };
            }
            // Signed blocks cannot be edited, so the reply goes back in its plain form instead.
            if mask.value(reply.native.clone()) != reply.native {
                reply.native = Value::Null;
            }
        }
    }
    message
}
