//! Sends one request to an embedding service. The texts are masked, and the request counts against the budget.

use super::gate::budget::{CostMeter, Exchange};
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
    let meter = CostMeter::of_workspace(session, &mask);
    embed(meter, &mask, encoder, texts, patience, stop)
}

pub(super) fn embed(
    meter: CostMeter,
    mask: &Mask,
    encoder: &Encoder,
    texts: &[&str],
    patience: Span,
    stop: &Stop,
) -> Result<Vec<Vec<f32>>> {
    let texts: Vec<String> = texts.iter().map(|text| mask.text(text)).collect();
    meter.check(&encoder.model)?;
    let (vectors, usage) = encoder
        .embed(&texts, patience, stop)
        .map_err(|error| mask.error(error))?;
    let exchange = Exchange {
        usage,
        cache: CacheUse::default(),
        bytes_sent: texts.iter().map(String::len).sum(),
        bytes_received: 0,
    };
    meter.charge(&encoder.model, &exchange)?;
    Ok(vectors)
}
