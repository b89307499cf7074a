//! Searches the journal, by meaning too when there is an `embedding_model`.

use std::time::{Duration, Instant};

use super::{Hit, QuantizedVector, SearchQuery};
use crate::domain::Span;
use crate::error::{Code, Error, Result};
use crate::journal::Journal;
use crate::llm::Encoder;
use crate::stop::Stop;
use crate::workspace::{Embed, JournalReader, QueryNotice, Workspace};
use crate::{limits, text};

/// The length to which a refused passage is cut. No tokenizer makes more of this than the smallest
/// encoders take.
const SHORTENED_BYTES: usize = 250;

/// Embeds one journal with the workspace's model.
pub struct Embedder<'a> {
    journal: &'a Journal,
    encoder: Encoder,
    send: Embed<'a>,
    stop: &'a Stop,
}

impl<'a> Embedder<'a> {
    /// Returns `None` while no `embedding_model` is chosen.
    pub fn new(
        workspace: &Workspace,
        journal: &'a Journal,
        send: Embed<'a>,
        stop: &'a Stop,
    ) -> Result<Option<Self>> {
        let Some(name) = &workspace.settings.embedding_model else {
            return Ok(None);
        };
        let encoder = Encoder::new(&workspace.settings, name, |name| workspace.variable(name));
        Ok(Some(Self {
            journal,
            encoder: encoder.map_err(|error| error.within("embedding_model"))?,
            send,
            stop,
        }))
    }

    fn embed(&self, texts: &[&str], patience: Span) -> Result<Vec<QuantizedVector>> {
        let vectors = (self.send)(&self.encoder, texts, patience, self.stop)?;
        Ok(vectors
            .iter()
            .map(|numbers| QuantizedVector::new(numbers))
            .collect())
    }

    /// Embeds as much as the service accepts. A batch that is refused is halved until the passage
    /// at fault is alone, and then the start of that passage is tried.
    fn embed_what_it_takes(&self, texts: &[&str]) -> Result<Vec<QuantizedVector>> {
        match self.embed(texts, limits::EMBEDDING_BATCH) {
            Err(error) if error.code == Code::InvalidInput => {}
            outcome => return outcome,
        }
        if let [text] = texts {
            // A service that refuses everything says nothing about this passage.
            self.probe()?;
            if text.len() <= SHORTENED_BYTES {
                return Ok(vec![QuantizedVector::none()]);
            }
            return self.embed_what_it_takes(&[&text[..text.floor_char_boundary(SHORTENED_BYTES)]]);
        }
        let (first, second) = texts.split_at(texts.len() / 2);
        let mut vectors = self.embed_what_it_takes(first)?;
        vectors.extend(self.embed_what_it_takes(second)?);
        Ok(vectors)
    }

    /// Shows whether the service is up, and adopts its model.
    pub fn probe(&self) -> Result<QuantizedVector> {
        self.begin("Is anyone there?")
    }

    /// The encoder's stored name. It has the vectors' length too, as a server may be restarted with
    /// another model under the same name.
    fn name(&self, vector: &QuantizedVector) -> String {
        format!("{} {}", self.encoder.model, vector.dimensions())
    }

    /// Returns the question's vector. Call it first, since it shows whether the service is up, and
    /// which model it has.
    pub fn begin(&self, question: &str) -> Result<QuantizedVector> {
        let question = text::shorten(question, limits::EMBEDDED_QUESTION_LETTERS);
        let vector = self
            .embed(&[&question], limits::EMBEDDING_QUESTION)
            .map_err(|error| match error.code {
                Code::InvalidInput => Error::failed(error.message),
                _ => error,
            })?
            .pop()
            .ok_or_else(Error::own_fault)?;
        self.journal.adopt_encoder(&self.name(&vector))?;
        Ok(vector)
    }

    /// Embeds the passages that have no vector, and returns how many are left. Before each batch it
    /// asks `goes_on`, with how many are done of how many. Each batch is stored, so an interruption
    /// loses little.
    pub fn catch_up(&self, mut goes_on: impl FnMut(usize, usize) -> bool) -> Result<usize> {
        let mut done = 0;
        let all = self.journal.count_unembedded()?;
        while done < all && goes_on(done, all) {
            let batch = self.journal.unembedded()?;
            if batch.is_empty() {
                break;
            }
            let texts: Vec<&str> = batch.iter().map(|passage| passage.text.as_str()).collect();
            let vectors = self.embed_what_it_takes(&texts)?;
            let name = match vectors.iter().find(|vector| vector.dimensions() > 0) {
                Some(vector) => self.name(vector),
                None => self.name(&self.probe()?),
            };
            match self.journal.store_vectors(&name, &batch, &vectors)? {
                0 => break,
                stored => done += stored,
            }
        }
        Ok(all.saturating_sub(done))
    }
}

/// Updates the index and searches it. If the embedding service fails, the search goes by words
/// alone.
pub fn search(
    journal: &Journal,
    workspace: &Workspace,
    reader: &JournalReader,
    question: &SearchQuery,
    stop: &Stop,
) -> Result<Vec<Hit>> {
    let tell = reader.tell;
    journal.update_index(stop)?;
    let by_meaning = || -> Result<Option<QuantizedVector>> {
        // A quarter of the run's time is left for the search by words.
        let share = stop
            .remaining()
            .map(|left| Span::seconds(left.as_secs() * 3 / 4));
        let stop = stop.with_timeout(share);
        let Some(embedder) = Embedder::new(workspace, journal, reader.embed, &stop)? else {
            return Ok(None);
        };
        let vector = embedder.begin(&question.text)?;
        let start = Instant::now();
        let mut next_report = Duration::ZERO;
        let left = embedder.catch_up(|done, all| {
            if all > limits::EMBEDDED_AT_ONCE as usize && start.elapsed() >= next_report {
                tell(QueryNotice::Progress(format!(
                    "embedding passages: {done} of {all}"
                )));
                next_report = start.elapsed() + Duration::from_secs(2);
            }
            start.elapsed() < limits::EMBEDDING_IN_SEARCH.duration()
        })?;
        if left > 0 {
            let passages = text::count(left, "passage");
            tell(QueryNotice::Degraded(format!(
                "{passages} can be found only by words so far; `tools note index` embeds them"
            )));
        }
        Ok(Some(vector))
    };
    let meaning = if question.text.contains(char::is_alphanumeric) {
        by_meaning()
    } else {
        Ok(None)
    };
    stop.check()?;
    let meaning = match meaning {
        Ok(vector) => vector,
        Err(Error { message, hint, .. }) => {
            let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            tell(QueryNotice::Degraded(format!(
                "searched by words alone: {message}{hint}"
            )));
            None
        }
    };
    journal.search(question, meaning.as_ref(), stop)
}
