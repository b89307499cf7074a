//! The answer to `tools/list`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rmcp::model::{Tool as McpTool, ToolAnnotations};

use super::client::Client;
use super::parked;
use super::shape::{Dialect, RESULT_TOOL};
use crate::domain::{Kind, Name, Risk, Tool};
use crate::error::Result;
use crate::workspace::Session;

pub fn all(session: &Session, client: &Client) -> Result<Vec<McpTool>> {
    let (offer, dialect) = (&client.offer, client.dialect);
    session.sync_kinds(&[Kind::Tool])?;
    let entries = session.store.tools()?;
    let tools: BTreeMap<&Name, &Tool> = entries
        .iter()
        .map(|entry| (&entry.definition.name, &entry.definition))
        .collect();
    let offered = tools
        .values()
        .filter(|tool| tool.enabled && !tool.internal && offer.takes_name(&tool.name));
    let mut described: Vec<McpTool> = offered
        .filter_map(|tool| {
            let (risks, is_unvouched) = risks_in_reach(tool, &tools);
            let highest = risks
                .last()
                .copied()
                .filter(|highest| offer.takes_risk(*highest))?;
            Some(describe(tool, dialect).with_annotations(annotations(
                highest,
                &risks,
                is_unvouched,
            )))
        })
        .collect();
    // Until a call of its own has parked, a client has no use for it.
    if session.store.has_parked(&client.caller)?
        && described.iter().all(|tool| tool.name != RESULT_TOOL)
    {
        described.push(parked::describe());
    }
    Ok(described)
}

/// Also says whether one of the tools writes, with no word from its author on how much harm that can do.
fn risks_in_reach(root: &Tool, tools: &BTreeMap<&Name, &Tool>) -> (BTreeSet<Risk>, bool) {
    let mut is_unvouched = false;
    let (mut risks, mut seen, mut waiting) =
        (BTreeSet::new(), BTreeSet::from([&root.name]), vec![root]);
    while let Some(tool) = waiting.pop() {
        is_unvouched |= !tool.declares_risk && !tool.highest_own_risk().only_reads();
        risks.insert(tool.risk);
        risks.extend(tool.inline_risks());
        let unseen = tool
            .callees()
            .into_iter()
            .filter(|callee| seen.insert(callee));
        waiting.extend(unseen.filter_map(|callee| tools.get(callee).copied()));
    }
    (risks, is_unvouched)
}

fn describe(tool: &Tool, dialect: Dialect) -> McpTool {
    let description = if tool.description.is_empty() {
        &tool.display_name
    } else {
        &tool.description
    };
    let mut described = McpTool::new(
        tool.name.to_wire(),
        description.clone(),
        crate::llm::portable_schema(tool.schema_for_callers(&[])),
    )
    .with_title(&tool.display_name);
    described.output_schema = dialect.output_schema(tool).map(Arc::new);
    described
}

fn annotations(highest: Risk, risks: &BTreeSet<Risk>, is_unvouched: bool) -> ToolAnnotations {
    let local = [
        Risk::Pure,
        Risk::ReadLocal,
        Risk::WriteLocal,
        Risk::DestructiveLocal,
    ];
    ToolAnnotations::new()
        .read_only(highest.only_reads())
        .idempotent(highest.only_reads())
        .destructive(is_unvouched || highest >= Risk::DestructiveLocal)
        .open_world(is_unvouched || risks.iter().any(|risk| !local.contains(risk)))
}
