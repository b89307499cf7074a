//! What a question's words ask for, and where each of those things stands.

use rusqlite::Connection;

use super::corpus::{Corpus, Place};
use super::{period, words};
use crate::error::Result;
use crate::limits;

/// Two words that follow one another in the question count once more where they stand this near.
const NEAR_WORDS: u64 = 4;
const NEAR_WEIGHT: f32 = 0.25;
/// A Chinese character alone means less than the word that it is part of.
const LONE_SIGN_WEIGHT: f32 = 0.3;

pub struct Term {
    pub places: Vec<Place>,
    pub weight: f32,
    /// It was quoted, so a result must have it, if anything does.
    pub is_required: bool,
}

pub struct Sought {
    pub terms: Vec<Term>,
    /// How well each passage fits the days that were named, if the journal has any of them.
    pub timeliness: Option<Vec<f32>>,
}

pub fn read(connection: &Connection, corpus: &Corpus, typed: &str) -> Result<Sought> {
    let mut all = words::split(typed);
    all.truncate(limits::SEARCH_WORDS);
    let periods = period::find(&all);
    let named: Vec<_> = periods.iter().map(|(period, _)| period).collect();
    let timeliness = (!named.is_empty())
        .then(|| corpus.timeliness(&named))
        .filter(|fits| fits.contains(&1.0));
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

    let (mut terms, mut seen) = (Vec::<Term>::new(), Vec::new());
    // Gives the new term's number.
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
        let (has_next, has_previous) = (sign(at + 1).is_some(), at > 0 && sign(at - 1).is_some());
        let Some(sign) = sign(at).filter(|_| has_next || has_previous) else {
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
            continue;
        };
        if has_next {
            add(&mut terms, &all[at..at + 2], 1.0, false)?;
        }
        // Two signs are one word, and a longer run may hold words of one sign.
        if words::is_ideograph(sign) && all.len() > 2 {
            add(&mut terms, &all[at..=at], LONE_SIGN_WEIGHT, false)?;
        }
    }
    Ok(Sought { terms, timeliness })
}

fn quoted(typed: &str) -> Vec<Vec<String>> {
    let parts: Vec<&str> = typed.split(['"', '“', '”']).collect();
    let phrases = parts
        .iter()
        .skip(1)
        .step_by(2)
        .map(|phrase| words::split(phrase));
    let mut room = if parts.len() % 2 == 1 {
        limits::SEARCH_WORDS
    } else {
        0
    };
    let fits = |phrase: &Vec<String>| {
        room.checked_sub(phrase.len())
            .map(|left| room = left)
            .is_some()
    };
    phrases
        .filter(|phrase| !phrase.is_empty())
        .filter(fits)
        .collect()
}

fn near(first: &Term, second: &Term) -> Vec<Place> {
    let mut others = second.places.iter().peekable();
    let has_neighbour = |place: &Place| {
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
