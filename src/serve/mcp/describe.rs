//! The answer to `tools/list`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rmcp::model::{Tool as McpTool, ToolAnnotations};

use super::client::McpCaller;
use super::parked;
use super::shape::{McpDialect, RESULT_TOOL};
use crate::domain::{Kind, Name, Risk, Tool};
use crate::error::Result;
use crate::workspace::Session;

pub fn all(session: &Session, client: &McpCaller) -> Result<Vec<McpTool>> {
    let offer = &client.offer;
    session.sync_kinds(&[Kind::Tool])?;
    let entries = session.store.tools()?;
    let tools: BTreeMap<&Name, &Tool> = entries
        .iter()
        .map(|entry| (&entry.definition.name, &entry.definition))
        .collect();
    let offered = tools
        .values()
        .filter(|tool| tool.enabled && !tool.internal && offer.allows_name(&tool.name));

    let mut described = Vec::new();
    for tool in offered {
        let (risks, has_undeclared_write) = risks_in_reach(tool, &tools);
        if let Some(&highest) = risks.last()
            && offer.allows_risk(highest)
        {
            let annotations = annotations(highest, &risks, has_undeclared_write);
            described.push(describe(tool, client.dialect).with_annotations(annotations));
        }
    }

    // Until a call of its own has parked, a client has no use for the tool that fetches its result.
    if session.store.has_parked(&client.caller)?
        && described.iter().all(|tool| tool.name != RESULT_TOOL)
    {
        described.push(parked::describe());
    }
    Ok(described)
}

/// The risks of all that `root` can reach, and whether any of those tools writes without declaring its `risk`.
fn risks_in_reach(root: &Tool, tools: &BTreeMap<&Name, &Tool>) -> (BTreeSet<Risk>, bool) {
    let mut has_undeclared_write = false;
    let mut risks = BTreeSet::new();
    let mut seen = BTreeSet::from([&root.name]);
    let mut waiting = vec![root];
    while let Some(tool) = waiting.pop() {
        has_undeclared_write |= !tool.declares_risk && !tool.highest_own_risk().only_reads();
        risks.insert(tool.risk);
        risks.extend(tool.inline_risks());
        let unseen = tool
            .callees()
            .into_iter()
            .filter(|callee| seen.insert(callee));
        waiting.extend(unseen.filter_map(|callee| tools.get(callee).copied()));
    }
    (risks, has_undeclared_write)
}

fn describe(tool: &Tool, dialect: McpDialect) -> McpTool {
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

fn annotations(
    highest: Risk,
    risks: &BTreeSet<Risk>,
    has_undeclared_write: bool,
) -> ToolAnnotations {
    let local = [
        Risk::Pure,
        Risk::ReadLocal,
        Risk::WriteLocal,
        Risk::DestructiveLocal,
    ];
    ToolAnnotations::new()
        .read_only(highest.only_reads())
        .idempotent(highest.only_reads())
        .destructive(has_undeclared_write || highest >= Risk::DestructiveLocal)
        .open_world(has_undeclared_write || risks.iter().any(|risk| !local.contains(risk)))
}
