//! Search by meaning: which passages need vectors, and how their likeness to the question joins the
//! score by words.

use rusqlite::Connection;

use super::corpus::Corpus;
use super::document::{PASSAGE_BITS, SearchDocument, digest};
use super::rank::{ByWords, Score};
use super::vectors::{QuantizedVector, each_vector, sketch, sketch_document};
use crate::error::Result;
use crate::journal::{Journal, strings};
use crate::limits;
use crate::sql::{self, Durability};

/// Meaning's share of a score when a document has all of the question's words, and when none has any.
const LEAST_MEANING: f32 = 0.1;
const MOST_MEANING: f32 = 0.8;
/// How many documents each kind of search puts forward, to be compared exactly.
const CANDIDATES: usize = 100;

/// A passage that has no vector yet.
pub struct Unembedded {
    id: i64,
    pub text: String,
}

/// Standardises both scores over the candidates, and mixes them. A document is as alike as its best passage.
pub(super) fn fuse(
    connection: &Connection,
    corpus: &Corpus,
    word_scores: &ByWords,
    question: &QuantizedVector,
) -> Result<Vec<(usize, Score)>> {
    let ByWords {
        scores: by_words,
        found,
    } = word_scores;
    let mut candidates = nearest(connection, corpus, by_words, question)?;
    candidates.extend(
        super::best(corpus, super::matching(by_words), CANDIDATES)
            .into_iter()
            .map(|(document, _)| document),
    );
    candidates.sort_unstable();
    candidates.dedup();

    let mut scored = Vec::new();
    for document in candidates {
        let span = corpus.spans[document].clone();
        let mut best: Option<Score> = None;
        each_vector(connection, corpus.ids[document], |number, vector| {
            let score = Score {
                value: question.likeness(vector),
                passage: span.start + number,
            };
            if corpus.passages[score.passage].is_wanted
                && best.is_none_or(|best| score.value > best.value)
            {
                best = Some(score);
            }
        })?;
        scored.push((document, by_words[document].unwrap_or_default(), best));
    }

    let words = ScoreDistribution::of(scored.iter().map(|(_, words, _)| words.value).collect());
    let meaning = ScoreDistribution::of(
        scored
            .iter()
            .filter_map(|(_, _, meaning)| Some(meaning.as_ref()?.value))
            .collect(),
    );
    // A small encoder alone finds far less than words do, so its share stays low until most of them are missing.
    let share = LEAST_MEANING + (MOST_MEANING - LEAST_MEANING) * (1.0 - found).powi(2);
    let fused = scored.into_iter().map(|(document, by_words, by_meaning)| {
        let value = (1.0 - share) * words.standardise(by_words.value)
            + share * by_meaning.map_or(0.0, |score| meaning.standardise(score.value));
        let shown = match by_meaning {
            Some(by_meaning) if by_words.value == 0.0 => by_meaning,
            _ => by_words,
        };
        (document, Score { value, ..shown })
    });
    Ok(fused.collect())
}

/// The documents whose sketches are nearest to the question's.
fn nearest(
    connection: &Connection,
    corpus: &Corpus,
    allowed: &[Option<Score>],
    question: &QuantizedVector,
) -> Result<Vec<usize>> {
    let wanted: Vec<u64> = sketch(&question.0).collect();
    let mut distances = Vec::new();
    let mut select =
        connection.prepare_cached("SELECT id, bits FROM search_sketches WHERE length(bits) > 0")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let Ok(document) = corpus.ids.binary_search(&row.get(0)?) else {
            continue;
        };
        if allowed[document].is_none() {
            continue;
        }
        let distance = |passage: &[[u8; 8]]| -> u32 {
            passage
                .iter()
                .zip(&wanted)
                .map(|(bits, wanted)| (u64::from_le_bytes(*bits) ^ wanted).count_ones())
                .sum()
        };
        let bits = row
            .get_ref(1)?
            .as_bytes()
            .unwrap_or_default()
            .as_chunks::<8>()
            .0;
        distances.push((bits.chunks(wanted.len()).map(distance).min(), document));
    }
    distances.sort_unstable();
    Ok(distances
        .into_iter()
        .take(CANDIDATES)
        .map(|(_, document)| document)
        .collect())
}

struct ScoreDistribution {
    mean: f32,
    deviation: f32,
}

impl ScoreDistribution {
    fn of(values: Vec<f32>) -> Self {
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        let variance = values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f32>()
            / values.len() as f32;
        Self {
            mean,
            deviation: variance.sqrt().max(1e-4),
        }
    }

    fn standardise(&self, value: f32) -> f32 {
        (value - self.mean) / self.deviation
    }
}

impl Journal {
    /// Records which encoder is in use. Vectors of two models cannot be compared, so those of
    /// another are dropped.
    pub fn adopt_encoder(&self, name: &str) -> Result<()> {
        if strings(&self.database, "SELECT name FROM search_model", [])? == [name] {
            return Ok(());
        }
        sql::write(&self.database, Durability::Normal, |connection| {
            if connection.execute("UPDATE search_model SET name = ?1 WHERE name <> ?1", [name])? > 0
            {
                connection.execute_batch("UPDATE search_passages SET vector = NULL WHERE vector IS NOT NULL; DELETE FROM search_sketches")?;
            }
            Ok(())
        })
    }

    pub fn count_refused(&self) -> Result<usize> {
        let select = "SELECT count(*) FROM search_passages WHERE length(vector) = 0";
        Ok(self
            .database
            .query_row(select, [], |row| row.get::<_, u32>(0))? as usize)
    }

    pub fn count_unembedded(&self) -> Result<usize> {
        let select = "SELECT count(*) FROM search_passages WHERE vector IS NULL";
        Ok(self
            .database
            .query_row(select, [], |row| row.get::<_, u32>(0))? as usize)
    }

    /// The next batch of passages to embed. It leaves out what has changed since the index was
    /// brought up to date.
    pub fn unembedded(&self) -> Result<Vec<Unembedded>> {
        let _snapshot = self.database.unchecked_transaction()?;
        let mut select = self.database.prepare_cached(
            "SELECT passage.id, source FROM search_passages AS passage CROSS JOIN search_documents AS document ON document.id = passage.id >> ?
             WHERE vector IS NULL AND source NOT IN unindexed AND source NOT IN (SELECT 'note:' || entry_id FROM unscreened)
             AND source NOT IN (SELECT 'chat:' || session_id FROM unscreened_chats)
             ORDER BY passage.id DESC LIMIT ?",
        )?;
        let rows = select.query_map((PASSAGE_BITS, limits::EMBEDDED_AT_ONCE), |row| {
            row.try_into()
        })?;
        let rows: Vec<(i64, String)> = rows.collect::<Result<_, _>>()?;

        let mut batch = Vec::new();
        for of_one in rows.chunk_by(|a, b| a.1 == b.1) {
            let passages = SearchDocument::read(&self.database, &of_one[0].1)?
                .map(|document| document.passages)
                .unwrap_or_default();
            for &(id, _) in of_one {
                let number = (id % (1 << PASSAGE_BITS)) as usize;
                if let Some(passage) = passages.get(number) {
                    batch.push(Unembedded {
                        id,
                        text: passage.text.clone(),
                    });
                }
            }
        }
        Ok(batch)
    }

    /// Stores a batch's vectors, and returns how many. It stores none for a passage that has
    /// changed meanwhile, or if the encoder has.
    pub fn store_vectors(
        &self,
        encoder: &str,
        batch: &[Unembedded],
        vectors: &[QuantizedVector],
    ) -> Result<usize> {
        sql::write(&self.database, Durability::Normal, |connection| {
            let mut update = connection.prepare_cached(
                "UPDATE search_passages SET vector = ? WHERE id = ? AND digest = ? AND ? IN search_model",
            )?;
            let mut documents = Vec::new();
            for (passage, vector) in batch.iter().zip(vectors) {
                if update.execute((&vector.0, passage.id, digest(&passage.text), encoder))? > 0 {
                    documents.push(passage.id >> PASSAGE_BITS);
                }
            }
            let stored = documents.len();
            documents.dedup();
            for id in documents {
                sketch_document(connection, id)?;
            }
            Ok(stored)
        })
    }
}
