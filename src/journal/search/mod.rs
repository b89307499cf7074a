//! Finds the notes and chats that answer a question. A document is a note or a chat, and is cut into passages.

mod corpus;
mod document;
mod index;
mod meaning;
mod period;
mod rank;
pub(super) mod service;
mod terms;
mod vectors;
mod words;

use chrono::NaiveDate;
use serde::Serialize;

use corpus::Corpus;
use document::SearchDocument;
pub use document::digest;
pub use index::erase;
use rank::Score;
pub use vectors::QuantizedVector;
pub use words::is_unspaced;

use super::{Journal, JournalSource, strings};
use crate::error::Result;
use crate::stop::Stop;

#[derive(Debug, Clone, PartialEq)]
pub struct SearchQuery {
    pub text: String,
    pub limit: usize,
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    pub tag: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Hit {
    pub kind: &'static str,
    pub date: Option<NaiveDate>,
    pub entry_id: Option<String>,
    pub session_id: Option<String>,
    pub title: Option<String>,
    pub snippet: String,
    /// The position of the snippet's message in its chat.
    pub position: Option<u32>,
}

impl Journal {
    /// Returns the best hits first, from the index as it is. `meaning` is the question's vector.
    pub fn search(
        &self,
        question: &SearchQuery,
        meaning: Option<&QuantizedVector>,
        stop: &Stop,
    ) -> Result<Vec<Hit>> {
        let connection = &self.database.unchecked_transaction()?;
        let corpus = Corpus::load(connection, question)?;
        let parsed = terms::read(connection, &corpus, &question.text)?;
        stop.check()?;
        let by_words = rank::by_words(&corpus, &parsed);
        // A question that only names days has no meaning to look for.
        let scores = match meaning {
            Some(vector) if !parsed.terms.is_empty() => {
                meaning::fuse(connection, &corpus, &by_words, vector)?
            }
            _ => matching(&by_words.scores),
        };

        let mut hits = Vec::new();
        for (document, score) in best(&corpus, scores, question.limit) {
            let source = strings(
                connection,
                "SELECT source FROM search_documents WHERE id = ?",
                [corpus.ids[document]],
            )?
            .concat();
            let number = score.passage - corpus.spans[document].start;
            if let Some(document) = SearchDocument::read(connection, &source)? {
                hits.extend(hit(&source, document, number));
            }
        }
        Ok(hits)
    }
}

/// The documents that scored above zero, each with its score.
fn matching(by_words: &[Option<Score>]) -> Vec<(usize, Score)> {
    by_words
        .iter()
        .enumerate()
        .filter_map(|(document, score)| Some((document, (*score)?)))
        .filter(|(_, score)| score.value > 0.0)
        .collect()
}

/// The `count` best scores, in order. Of two that are equal, the one of the later day comes first.
fn best(corpus: &Corpus, mut scores: Vec<(usize, Score)>, count: usize) -> Vec<(usize, Score)> {
    let day = |score: &Score| corpus.passages[score.passage].day;
    let order = |(first, a): &(usize, Score), (second, b): &(usize, Score)| {
        b.value
            .total_cmp(&a.value)
            .then_with(|| (day(b), first).cmp(&(day(a), second)))
    };
    if count < scores.len() {
        scores.select_nth_unstable_by(count, order);
        scores.truncate(count);
    }
    scores.sort_unstable_by(order);
    scores
}

fn hit(source: &str, document: SearchDocument, number: usize) -> Option<Hit> {
    let SearchDocument {
        title, passages, ..
    } = document;
    let (kind, entry_id, session_id) = match JournalSource::parse(source)? {
        JournalSource::Note(id) => ("note", Some(id), None),
        JournalSource::Chat(id) => ("chat", None, Some(id)),
        _ => return None,
    };
    // A hit has the note's title anyway, so its opening says more than its heading.
    let number = if entry_id.is_some() {
        number.max(1)
    } else {
        number
    };
    let passage = passages.get(number).or(passages.first())?;
    Some(Hit {
        kind,
        date: passage.date,
        entry_id,
        session_id,
        title,
        snippet: passage.text.clone(),
        position: passage.position,
    })
}
