//! Where a service departs from the API that it speaks. Gateways and new models change faster than any table of
//! them, so most of this is learnt from a refusal, and kept for the rest of the conversation.

use std::collections::BTreeSet;

use super::Model;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concession {
    /// The service refuses this field, which the request can do without.
    Without(&'static str),
    /// The service wants `max_completion_tokens` in place of `max_tokens`.
    CompletionTokens,
    /// The service takes tools only while reasoning is off.
    NoReasoning,
    /// The service serves this model only through the Responses API.
    Responses,
    /// The service wants a signature on every call, also on those of another model.
    SignedCalls,
    /// The service wants reasoning on every reply, also on those of another model.
    ReasonedReplies,
    /// The service takes only call ids of nine letters.
    ShortIds,
    /// The model cannot write as much as the default `max_tokens` allows.
    ShortReplies,
    /// The service refuses the reasoning or signatures that it returned with an earlier reply.
    NoReplay,
}

#[derive(Debug, Clone, Default)]
pub struct Concessions(BTreeSet<Concession>);

/// The fields that a request can do without.
const DISPENSABLE: [&str; 4] = ["stream_options", "cache_control", "include", "stream"];
/// A complaint about replayed reasoning or signatures has one of these words.
const REPLAYED: [&str; 5] = [
    "signature",
    "encrypted_content",
    "reasoning",
    "extra_content",
    "not persisted",
];
/// A complaint that a field is missing has one of these phrases.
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

    /// For each new quirk that `complaint` points to, this set with that one added. The likeliest comes first.
    pub fn suggested_by(&self, complaint: &str) -> Vec<Self> {
        let complaint = complaint.to_lowercase();
        let words: BTreeSet<&str> = complaint
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .collect();
        // The field's name is not enough, since other services name the same fields to refuse them.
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

        let mut sets = Vec::new();
        for (concession, is_asked_for) in asked_for.into_iter().chain(unwanted) {
            if is_asked_for && !self.has(concession) {
                let mut more = self.clone();
                more.0.insert(concession);
                sets.push(more);
            }
        }
        sets
    }
}
