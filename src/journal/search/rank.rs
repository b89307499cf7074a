//! Scores documents by their words: BM25 of the whole, and BM25 of the best passage with its neighbours.

use super::corpus::Corpus;
use super::terms::{ParsedQuery, Term};

/// BM25's usual constants.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;
/// An answer often stands beside the passage that has the question's words.
const NEIGHBOUR_WEIGHT: f32 = 0.5;
/// The score for lying in the days that the question names. The best match by words has 1.
const TIME_WEIGHT: f32 = 0.5;

#[derive(Clone, Copy, Default)]
pub struct Score {
    pub value: f32,
    /// The index of the document's best passage in `Corpus::passages`.
    pub passage: usize,
}

pub struct ByWords {
    /// Each document's score, or `None` if it lacks a quoted phrase.
    pub scores: Vec<Option<Score>>,
    /// How much of the question the fullest document has, from 0 to 1. A rare word counts for more.
    pub found: f32,
}

pub fn by_words(corpus: &Corpus, query: &ParsedQuery) -> ByWords {
    let ParsedQuery { terms, timeliness } = query;
    let mut bm25 = Bm25Scores::new(corpus);
    for term in terms {
        bm25.add(term);
    }

    let highest = |scores: &[f32]| scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let best_document = highest(&bm25.documents);
    let best_passage = highest(&bm25.passages);
    let score = |document: usize| {
        let mut best = Score {
            value: 0.0,
            passage: corpus.spans[document].start,
        };
        if bm25.documents[document] == 0.0 && timeliness.is_none() {
            return best;
        }
        for passage in corpus.spans[document].clone() {
            let fit = timeliness.as_ref().map_or(0.0, |fits| fits[passage]);
            let value = bm25.passages[passage] / best_passage / 2.0 + TIME_WEIGHT * fit;
            if value > best.value {
                best = Score { value, passage };
            }
        }
        Score {
            value: best.value + bm25.documents[document] / best_document / 2.0,
            ..best
        }
    };
    let most_phrases = bm25.phrases.iter().copied().max().unwrap_or(0);
    let scores = (0..corpus.ids.len())
        .map(|document| (bm25.phrases[document] == most_phrases).then(|| score(document)))
        .collect();
    ByWords {
        scores,
        found: highest(&bm25.covered) / bm25.asked.max(f32::MIN_POSITIVE),
    }
}

/// The scores of all documents and passages, summed one term at a time.
struct Bm25Scores<'a> {
    corpus: &'a Corpus,
    lengths: Vec<f32>,
    all_words: f32,
    wanted_passages: usize,
    documents: Vec<f32>,
    passages: Vec<f32>,
    /// How many of the quoted phrases each document has.
    phrases: Vec<usize>,
    /// The weight of all the question's words.
    asked: f32,
    /// The weight of those that each document has.
    covered: Vec<f32>,
}

impl<'a> Bm25Scores<'a> {
    fn new(corpus: &'a Corpus) -> Self {
        let length = |span: &std::ops::Range<usize>| {
            corpus.passages[span.clone()]
                .iter()
                .map(|passage| passage.words)
                .sum::<u32>() as f32
        };
        let lengths: Vec<f32> = corpus.spans.iter().map(length).collect();
        Self {
            corpus,
            all_words: lengths.iter().sum(),
            wanted_passages: corpus
                .passages
                .iter()
                .filter(|passage| passage.is_wanted)
                .count(),
            documents: vec![0.0; lengths.len()],
            passages: vec![0.0; corpus.passages.len()],
            phrases: vec![0; lengths.len()],
            asked: 0.0,
            covered: vec![0.0; lengths.len()],
            lengths,
        }
    }

    fn add(&mut self, term: &Term) {
        let corpus = self.corpus;
        let found: Vec<(usize, usize)> = term
            .places
            .iter()
            .filter_map(|place| corpus.locate(*place))
            .collect();
        let in_documents = || found.chunk_by(|a, b| a.0 == b.0);
        let document_weight = term.weight * rarity(in_documents().count(), self.documents.len());
        let passage_weight =
            term.weight * rarity(found.chunk_by(|a, b| a == b).count(), self.wanted_passages);
        let usual_document = self.all_words / self.documents.len() as f32;
        let usual_passage = self.all_words / self.wanted_passages as f32;
        // A term that weighs less only says more about words that are counted already.
        let own_weight = if term.weight < 1.0 {
            0.0
        } else {
            document_weight
        };
        self.asked += own_weight;

        let mut counts = Vec::<f32>::new();
        for mentions in in_documents() {
            let document = mentions[0].0;
            let span = corpus.spans[document].clone();
            if term.is_required {
                self.phrases[document] += 1;
            }
            self.covered[document] += own_weight;
            // A word of the heading counts twice.
            let count = mentions.len()
                + mentions
                    .iter()
                    .take_while(|(_, passage)| *passage == span.start)
                    .count();
            self.documents[document] +=
                document_weight * saturated(count as f32, self.lengths[document] / usual_document);

            counts.clear();
            counts.resize(span.len(), 0.0);
            for passage in mentions.iter().map(|(_, passage)| passage - span.start) {
                for (near, count) in counts
                    .iter_mut()
                    .enumerate()
                    .take(passage + 2)
                    .skip(passage.saturating_sub(1))
                {
                    *count += if near == passage {
                        1.0
                    } else {
                        NEIGHBOUR_WEIGHT
                    };
                }
            }
            for (passage, count) in span
                .clone()
                .zip(&counts)
                .filter(|(passage, count)| **count > 0.0 && corpus.passages[*passage].is_wanted)
            {
                // The length is that of the window, so that a short neighbour does not outrank the
                // passage that has the words.
                let window = &corpus.passages
                    [span.start.max(passage.saturating_sub(1))..span.end.min(passage + 2)];
                let words: u32 = window.iter().map(|near| near.words).sum();
                let parts = window.iter().filter(|near| near.is_wanted).count();
                self.passages[passage] +=
                    passage_weight * saturated(*count, words as f32 / parts as f32 / usual_passage);
            }
        }
    }
}

/// BM25's inverse document frequency.
fn rarity(having: usize, all: usize) -> f32 {
    (((all - having) as f32 + 0.5) / (having as f32 + 0.5)).ln_1p()
}

/// BM25's term frequency, which grows ever more slowly with `count`.
fn saturated(count: f32, relative_length: f32) -> f32 {
    count / (count + SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * relative_length))
}
