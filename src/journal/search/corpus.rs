//! The documents and passages that one search looks at, and where words stand in them.

use std::collections::HashMap;
use std::ops::Range;

use chrono::{Datelike, Days, NaiveDate};
use rusqlite::Connection;

use super::SearchQuery;
use super::period::NamedPeriod;
use crate::domain::tags;
use crate::error::Result;

/// How many days after a named period still count a little, as what happened is often told later.
const DAYS_OF_TELLING: u64 = 7;

/// A document's index in the corpus and a word's in the document, packed so that positions sort in
/// the order of the text.
pub type WordPosition = u64;

/// The documents that the question's filters leave, in the order of their ids.
#[derive(Default)]
pub struct Corpus {
    pub ids: Vec<i64>,
    /// Each document's range in `passages`.
    pub spans: Vec<Range<usize>>,
    pub passages: Vec<PassageExtent>,
}

pub struct PassageExtent {
    /// The offset in the document of the word after the passage's last.
    end: u32,
    pub words: u32,
    /// The passage's day, counted from the start of the common era, or 0 for none.
    pub day: i32,
    pub is_wanted: bool,
}

impl Corpus {
    pub fn load(connection: &Connection, question: &SearchQuery) -> Result<Self> {
        let day = |date: Option<NaiveDate>| date.map(|date| date.num_days_from_ce());
        // A passage without a day has day 0, and is left out when either end of a range is given.
        let earliest = if question.to.is_some() { 1 } else { 0 };
        let first = day(question.from).unwrap_or(earliest);
        let days = first..=day(question.to).unwrap_or(i32::MAX);
        let mut corpus = Self::default();
        let mut select = connection
            .prepare_cached("SELECT id, tags, layout FROM search_documents ORDER BY id")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            if let Some(wanted) = &question.tag {
                let given: Vec<String> = serde_json::from_value(row.get(1)?).unwrap_or_default();
                if !given.iter().any(|tag| tags::is_within(tag, wanted)) {
                    continue;
                }
            }
            let start = corpus.passages.len();
            let mut before = 0;
            let layout = row.get_ref(2)?.as_bytes().unwrap_or_default();
            for &[a, b, c, d, e, f, g, h] in layout.as_chunks().0 {
                let end = u32::from_le_bytes([a, b, c, d]);
                let day = i32::from_le_bytes([e, f, g, h]);
                let is_wanted = days.contains(&day) && end > before;
                corpus.passages.push(PassageExtent {
                    end,
                    words: if is_wanted { end - before } else { 0 },
                    day,
                    is_wanted,
                });
                before = end;
            }
            if corpus.passages[start..]
                .iter()
                .any(|passage| passage.is_wanted)
            {
                corpus.ids.push(row.get(0)?);
                corpus.spans.push(start..corpus.passages.len());
            } else {
                corpus.passages.truncate(start);
            }
        }
        Ok(corpus)
    }

    /// Finds where these stems stand one after another. The positions are sorted.
    pub fn places(&self, connection: &Connection, stems: &[String]) -> Result<Vec<WordPosition>> {
        let mut select =
            connection.prepare_cached("SELECT doc, offset FROM search_positions WHERE term = ?")?;
        let mut found = Vec::new();
        for (distance, stem) in (0..).zip(stems) {
            // Both the rows and `ids` are in order, so one walk pairs them.
            let mut places = Vec::new();
            let mut document = 0;
            for row in select.query_map([stem], |row| {
                Ok((row.get::<_, i64>(0)?, row.get::<_, u32>(1)?))
            })? {
                let (id, offset) = row?;
                document += self.ids[document..]
                    .iter()
                    .take_while(|earlier| **earlier < id)
                    .count();
                if self.ids.get(document) == Some(&id) {
                    places.push((document as u64) << 32 | u64::from(offset));
                }
            }
            if distance == 0 {
                found = places;
            } else {
                found.retain(|place| places.binary_search(&(place + distance)).is_ok());
            }
        }
        Ok(found)
    }

    /// The indexes of the document and the passage at a position, unless the filters leave that
    /// passage out.
    pub fn locate(&self, place: WordPosition) -> Option<(usize, usize)> {
        let document = (place >> 32) as usize;
        let offset = place as u32;
        let span = self.spans[document].clone();
        let passage =
            span.start + self.passages[span].partition_point(|passage| passage.end <= offset);
        if self.passages.get(passage)?.is_wanted {
            Some((document, passage))
        } else {
            None
        }
    }

    /// How well each passage fits the periods: 1 within one of them, 0.5 shortly after, else 0.
    pub fn timeliness(&self, periods: &[&NamedPeriod]) -> Vec<f32> {
        let is_named = |date: NaiveDate| periods.iter().any(|period| period.contains(date));
        let of_day = |day: i32| match NaiveDate::from_num_days_from_ce_opt(day) {
            _ if day <= 0 => 0.0,
            Some(date) if is_named(date) => 1.0,
            Some(date) if (1..=DAYS_OF_TELLING).any(|back| is_named(date - Days::new(back))) => 0.5,
            _ => 0.0,
        };
        let mut known = HashMap::new();
        let mut fits = Vec::with_capacity(self.passages.len());
        for run in self.passages.chunk_by(|a, b| a.day == b.day) {
            let fit: f32 = *known
                .entry(run[0].day)
                .or_insert_with(|| of_day(run[0].day));
            fits.extend(
                run.iter()
                    .map(|passage| if passage.is_wanted { fit } else { 0.0 }),
            );
        }
        fits
    }
}
