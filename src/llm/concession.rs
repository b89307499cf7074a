//! Where a service departs from the API that it speaks. Gateways and new models change faster than any table of
//! them, so most of this is learnt from a refusal, and kept for the rest of the conversation.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Model;
use super::wire::Wire;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concession {
    /// It refuses a field that the request can do without.
    Without(&'static str),
    /// It calls `max_tokens` `max_completion_tokens`.
    CompletionTokens,
    /// It takes tools only while reasoning is off.
    NoReasoning,
    /// It serves this model only through the Responses API.
    Responses,
    /// It wants a signature on every call, also on those of another model.
    SignedCalls,
    /// It wants reasoning on every reply, also on those of another model.
    ReasonedReplies,
    /// It takes only call ids of nine letters.
    ShortIds,
    /// Its model cannot write as much as the default `max_tokens` allows.
    ShortReplies,
    /// It refuses what it returned with an earlier reply.
    NoReplay,
}

#[derive(Debug, Clone, Default)]
pub struct Concessions(BTreeSet<Concession>);

const DISPENSABLE: [&str; 4] = ["stream_options", "cache_control", "include", "stream"];
/// A complaint about what was sent back has one of these.
const REPLAYED: [&str; 5] = [
    "signature",
    "encrypted_content",
    "reasoning",
    "extra_content",
    "not persisted",
];
const LACKING: [&str; 3] = ["missing", "passed back", "required"];

impl Concessions {
    pub fn known_for(model: &Model) -> Self {
        let known: &[Concession] = match model.provider.as_str() {
            "gemini" => &[Concession::SignedCalls],
            "deepseek" => &[Concession::ReasonedReplies],
            "mistral" => &[Concession::Without("stream_options"), Concession::ShortIds],
            "openai" => &[Concession::CompletionTokens],
            _ => &[],
        };
        Self(known.iter().copied().collect())
    }

    pub fn has(&self, concession: Concession) -> bool {
        self.0.contains(&concession)
    }

    pub fn refused_fields(&self) -> impl Iterator<Item = &'static str> {
        DISPENSABLE
            .into_iter()
            .filter(|field| self.has(Concession::Without(field)))
    }

    /// These and one more, if `complaint` asks for one that changes `body`.
    pub fn after(&self, complaint: &str, wire: &Wire, body: &Value) -> Option<Self> {
        let complaint = complaint.to_lowercase();
        let words: BTreeSet<&str> = complaint
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .collect();
        // Others name the same fields to refuse them.
        let lacks = |field| {
            words.contains(field) && LACKING.iter().any(|phrase| complaint.contains(phrase))
        };
        let asked_for = [
            (
                Concession::CompletionTokens,
                words.contains("max_completion_tokens"),
            ),
            (
                Concession::NoReasoning,
                words.contains("reasoning_effort") && words.contains("none"),
            ),
            (
                Concession::Responses,
                complaint.contains("v1/responses")
                    || (self.has(Concession::NoReasoning) && words.contains("reasoning_effort")),
            ),
            (Concession::SignedCalls, lacks("thought_signature")),
            (Concession::ReasonedReplies, lacks("reasoning_content")),
            (Concession::ShortReplies, words.contains("max_tokens")),
            (Concession::ShortIds, complaint.contains("tool call id")),
            (
                Concession::NoReplay,
                REPLAYED.iter().any(|field| complaint.contains(field)),
            ),
        ];
        let unwanted = DISPENSABLE.map(|field| (Concession::Without(field), words.contains(field)));
        let new = asked_for
            .into_iter()
            .chain(unwanted)
            .filter(|(it, is_asked)| *is_asked && !self.has(*it));
        new.map(|(concession, _)| Self(self.0.iter().copied().chain([concession]).collect()))
            .find(|more| Wire::new(wire.model, wire.request, more).body() != *body)
    }
}
