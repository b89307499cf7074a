//! Sends one request to an embedding service. The texts are masked, and the request counts against the budget.

use super::gate::budget::{Account, Exchange};
use crate::domain::{CacheUse, Span};
use crate::error::Result;
use crate::llm::Encoder;
use crate::mask::Mask;
use crate::stop::Stop;
use crate::workspace::Session;

pub fn embed_outside_a_run(
    session: &Session,
    encoder: &Encoder,
    texts: &[&str],
    patience: Span,
    stop: &Stop,
) -> Result<Vec<Vec<f32>>> {
    let mask = Mask::of(session)?;
    let account = Account::of_workspace(session, &mask);
    embed(account, &mask, encoder, texts, patience, stop)
}

pub(super) fn embed(
    account: Account,
    mask: &Mask,
    encoder: &Encoder,
    texts: &[&str],
    patience: Span,
    stop: &Stop,
) -> Result<Vec<Vec<f32>>> {
    let texts: Vec<String> = texts.iter().map(|text| mask.text(text)).collect();
    account.check(&encoder.model)?;
    let (vectors, usage) = encoder
        .embed(&texts, patience, stop)
        .map_err(|error| mask.error(error))?;
    let exchange = Exchange {
        usage,
        cache: CacheUse::default(),
        bytes_sent: texts.iter().map(String::len).sum(),
        bytes_received: 0,
    };
    account.charge(&encoder.model, &exchange)?;
    Ok(vectors)
}
