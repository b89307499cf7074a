//! Where a service departs from the API that it speaks. Gateways and new models change faster than any table of
//! them, so most of this is learnt from a refusal, and kept for the rest of the conversation.

use std::collections::BTreeSet;

use super::Model;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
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
pub struct Quirks(BTreeSet<Quirk>);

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

impl Quirks {
    pub fn known_for(model: &Model) -> Self {
        let known: &[Quirk] = match model.provider.as_str() {
            "gemini" => &[Quirk::SignedCalls],
            "deepseek" => &[Quirk::ReasonedReplies],
            "mistral" => &[Quirk::Without("stream_options"), Quirk::ShortIds],
            "openai" => &[Quirk::CompletionTokens],
            _ => &[],
        };
        Self(known.iter().copied().collect())
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.0.contains(&quirk)
    }

    pub fn refused_fields(&self) -> impl Iterator<Item = &'static str> {
        DISPENSABLE
            .into_iter()
            .filter(|field| self.has(Quirk::Without(field)))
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
                Quirk::CompletionTokens,
                words.contains("max_completion_tokens"),
            ),
            (
                Quirk::NoReasoning,
                words.contains("reasoning_effort") && words.contains("none"),
            ),
            (
                Quirk::Responses,
                complaint.contains("v1/responses")
                    || (self.has(Quirk::NoReasoning) && words.contains("reasoning_effort")),
            ),
            (Quirk::SignedCalls, lacks("thought_signature")),
            (Quirk::ReasonedReplies, lacks("reasoning_content")),
            (Quirk::ShortReplies, words.contains("max_tokens")),
            (Quirk::ShortIds, complaint.contains("tool call id")),
            (
                Quirk::NoReplay,
                REPLAYED.iter().any(|field| complaint.contains(field)),
            ),
        ];
        let unwanted = DISPENSABLE.map(|field| (Quirk::Without(field), words.contains(field)));

        let mut sets = Vec::new();
        for (quirk, is_asked_for) in asked_for.into_iter().chain(unwanted) {
            if is_asked_for && !self.has(quirk) {
                let mut more = self.clone();
                more.0.insert(quirk);
                sets.push(more);
            }
        }
        sets
    }
}
