//! Turns a question into terms, and finds where each stands in the corpus.

use rusqlite::Connection;

use super::corpus::{Corpus, WordPosition};
use super::{period, words};
use crate::error::Result;
use crate::limits;

/// Two words that follow one another in the question count once more where they stand this near.
const NEAR_WORDS: u64 = 4;
const NEAR_WEIGHT: f32 = 0.25;
/// A Chinese character alone means less than the word that it is part of.
const LONE_SIGN_WEIGHT: f32 = 0.3;

pub struct Term {
    pub places: Vec<WordPosition>,
    pub weight: f32,
    /// Whether the term was quoted. A result must then have it, if any document does.
    pub is_required: bool,
}

pub struct ParsedQuery {
    pub terms: Vec<Term>,
    /// How well each passage fits the days that were named, if the journal has any of them.
    pub timeliness: Option<Vec<f32>>,
}

pub fn read(connection: &Connection, corpus: &Corpus, typed: &str) -> Result<ParsedQuery> {
    let mut all = words::split(typed);
    all.truncate(limits::SEARCH_WORDS);
    let periods = period::find(&all);
    let named: Vec<_> = periods.iter().map(|(period, _)| period).collect();
    let mut timeliness = None;
    if !named.is_empty() {
        let fits = corpus.timeliness(&named);
        if fits.contains(&1.0) {
            timeliness = Some(fits);
        }
    }

    let is_date =
        |at: usize| timeliness.is_some() && periods.iter().any(|(_, span)| span.contains(&at));
    let has_topic = timeliness.is_some() || all.iter().any(|word| !words::is_common(word));
    let is_filler = |at: usize| has_topic && words::is_common(&all[at]);
    let counts = |at: usize| !is_date(at) && !is_filler(at);
    let sign = |at: usize| {
        all.get(at)?
            .chars()
            .next()
            .filter(|sign| words::is_unspaced(*sign) && counts(at))
    };

    let mut terms: Vec<Term> = Vec::new();
    let mut seen = Vec::new();
    // Adds a term and returns its index, unless the question already has it.
    let mut add = |terms: &mut Vec<Term>,
                   written: &[String],
                   weight: f32,
                   is_required: bool|
     -> Result<Option<usize>> {
        let stems: Vec<String> = written.iter().map(|word| words::stem(word)).collect();
        if seen.contains(&stems) {
            return Ok(None);
        }
        terms.push(Term {
            places: corpus.places(connection, &stems)?,
            weight,
            is_required,
        });
        seen.push(stems);
        Ok(Some(terms.len() - 1))
    };
    for phrase in quoted(typed) {
        add(&mut terms, &phrase, 1.0, true)?;
    }
    let mut previous = None;
    for at in (0..all.len()).filter(|at| counts(*at)) {
        let has_next = sign(at + 1).is_some();
        let has_previous = at > 0 && sign(at - 1).is_some();
        if let Some(sign) = sign(at)
            && (has_next || has_previous)
        {
            if has_next {
                add(&mut terms, &all[at..at + 2], 1.0, false)?;
            }
            // Two signs are one word, and a longer run may hold words of one sign.
            if words::is_ideograph(sign) && all.len() > 2 {
                add(&mut terms, &all[at..=at], LONE_SIGN_WEIGHT, false)?;
            }
            continue;
        }

        let own = add(&mut terms, &all[at..=at], 1.0, false)?;
        if let Some((first, second)) = previous.zip(own) {
            let places = near(&terms[first], &terms[second]);
            terms.push(Term {
                places,
                weight: NEAR_WEIGHT,
                is_required: false,
            });
        }
        previous = own;
    }
    Ok(ParsedQuery { terms, timeliness })
}

/// The words of each quoted phrase, within the limit on words. Unbalanced quotes give none.
fn quoted(typed: &str) -> Vec<Vec<String>> {
    let parts: Vec<&str> = typed.split(['"', '“', '”']).collect();
    if parts.len().is_multiple_of(2) {
        return Vec::new();
    }

    let mut phrases = Vec::new();
    let mut room = limits::SEARCH_WORDS;
    for part in parts.iter().skip(1).step_by(2) {
        let phrase = words::split(part);
        if !phrase.is_empty() && phrase.len() <= room {
            room -= phrase.len();
            phrases.push(phrase);
        }
    }
    phrases
}

/// The positions of `first` that have `second` within `NEAR_WORDS`.
fn near(first: &Term, second: &Term) -> Vec<WordPosition> {
    let mut others = second.places.iter().peekable();
    let has_neighbour = |place: &WordPosition| {
        while others
            .next_if(|other| **other + NEAR_WORDS < *place)
            .is_some()
        {}
        others
            .peek()
            .is_some_and(|other| **other <= place + NEAR_WORDS)
    };
    first.places.iter().copied().filter(has_neighbour).collect()
}
