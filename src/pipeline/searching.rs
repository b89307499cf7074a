//! Searches the journal, by meaning too when there is an `embedding_model`.

use std::time::{Duration, Instant};

use super::gate::Permit;
use super::gate::budget::{Account, Exchange};
use crate::domain::{CacheUse, Span};
use crate::error::{Error, Result};
use crate::journal::{Hit, Journal, Question, Vector};
use crate::llm::Encoder;
use crate::mask::Mask;
use crate::stop::Stop;
use crate::workspace::Session;
use crate::{limits, text};

/// Embeds one journal with the workspace's model. All that it sends is masked.
pub struct Embedder<'a> {
    journal: &'a Journal,
    encoder: Encoder,
    account: Account<'a>,
    mask: &'a Mask,
    stop: &'a Stop,
}

/// What a search has to say beside its hits.
pub enum Remark {
    Progress(String),
    /// The hits are less good than they could be.
    Shortfall(String),
}

impl<'a> Embedder<'a> {
    /// `None` while no model is chosen.
    pub fn new(
        session: &'a Session,
        journal: &'a Journal,
        mask: &'a Mask,
        stop: &'a Stop,
    ) -> Result<Option<Self>> {
        let workspace = &session.workspace;
        let Some(name) = &workspace.settings.embedding_model else {
            return Ok(None);
        };
        let encoder = Encoder::new(&workspace.settings, name, |name| workspace.variable(name));
        Ok(Some(Self {
            journal,
            encoder: encoder.map_err(|error| error.within("embedding_model"))?,
            account: Account::of_workspace(session, mask),
            mask,
            stop,
        }))
    }

    fn embed<'t>(
        &self,
        texts: impl Iterator<Item = &'t str>,
        patience: Span,
    ) -> Result<Vec<Vector>> {
        let texts: Vec<String> = texts.map(|text| self.mask.text(text)).collect();
        self.account.check(&self.encoder.model)?;
        let (vectors, usage) = self
            .encoder
            .embed(&texts, patience, self.stop)
            .map_err(|error| self.mask.error(error))?;
        let bytes_sent = texts.iter().map(String::len).sum();
        let exchange = Exchange {
            usage,
            cache: CacheUse::default(),
            bytes_sent,
            bytes_received: 0,
        };
        self.account.charge(&self.encoder.model, &exchange)?;
        Ok(vectors.iter().map(|numbers| Vector::new(numbers)).collect())
    }

    /// The length too, as a server may be restarted with another model under the same name.
    fn name(&self, vector: &Vector) -> String {
        format!("{} {}", self.encoder.model, vector.dimensions())
    }

    /// Gives the question's vector. It comes first, since it shows whether the service is up, and which model it has.
    pub fn begin(&self, question: &str) -> Result<Vector> {
        let question = text::shorten(question, limits::EMBEDDED_QUESTION_LETTERS);
        let vector = self
            .embed([question.as_str()].into_iter(), limits::EMBEDDING_QUESTION)?
            .pop()
            .ok_or_else(Error::own_fault)?;
        self.journal
            .adopt_encoder(&self.name(&vector))
            .map(|()| vector)
    }

    /// Embeds the passages that have no vector, for as long as `goes_on`, which is told how many are done of how many.
    /// Gives how many are left. Each batch is stored, so an interruption loses little.
    pub fn catch_up(&self, mut goes_on: impl FnMut(usize, usize) -> bool) -> Result<usize> {
        let (mut done, all) = (0, self.journal.count_unembedded()?);
        while done < all && goes_on(done, all) {
            let batch = self.journal.unembedded()?;
            if batch.is_empty() {
                break;
            }
            let vectors = self.embed(
                batch.iter().map(|passage| passage.text.as_str()),
                limits::EMBEDDING_BATCH,
            )?;
            match self
                .journal
                .store_vectors(&self.name(&vectors[0]), &batch, &vectors)?
            {
                0 => break,
                stored => done += stored,
            }
        }
        Ok(all.saturating_sub(done))
    }
}

/// Whatever goes wrong with the service, words still answer.
pub(super) fn search(
    permit: &Permit,
    journal: &Journal,
    question: &Question,
    tell: &dyn Fn(Remark),
) -> Result<Vec<Hit>> {
    let (tree, stop) = (permit.tree(), permit.stop());
    journal.update_index(stop)?;
    let by_meaning = || -> Result<Option<Vector>> {
        // The rest of the run's time is for the words.
        let share = stop
            .remaining()
            .map(|left| Span::seconds(left.as_secs() * 3 / 4));
        let stop = stop.with_timeout(share);
        let Some(embedder) = Embedder::new(tree.recorder.session, journal, permit.mask(), &stop)?
        else {
            return Ok(None);
        };
        if tree.stand_in.is_some() {
            return Err(Error::failed("this run sends nothing to any model"));
        }
        let embedder = Embedder {
            account: Account::of_run(&tree.recorder, permit.record()),
            ..embedder
        };
        let vector = embedder.begin(&question.text)?;
        let (start, mut next_word) = (Instant::now(), Duration::ZERO);
        let left = embedder.catch_up(|done, all| {
            if all > limits::EMBEDDED_AT_ONCE as usize && start.elapsed() >= next_word {
                tell(Remark::Progress(format!(
                    "embedding passages: {done} of {all}"
                )));
                next_word = start.elapsed() + Duration::from_secs(2);
            }
            start.elapsed() < limits::EMBEDDING_IN_SEARCH.duration()
        })?;
        if left > 0 {
            let passages = text::count(left, "passage");
            tell(Remark::Shortfall(format!(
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
    let meaning = meaning.inspect_err(|Error { message, hint, .. }| {
        let hint = hint
            .as_ref()
            .map(|hint| format!("; {hint}"))
            .unwrap_or_default();
        tell(Remark::Shortfall(format!(
            "searched by words alone: {message}{hint}"
        )))
    });
    journal.search(question, meaning.ok().flatten().as_ref(), stop)
}
