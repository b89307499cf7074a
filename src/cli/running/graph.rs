//! `tools graph`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Kind, Name, Word};
use crate::error::Result;
use crate::store::{Edge, Relation};
use crate::workspace::WhenBroken;

#[derive(clap::Args)]
pub struct GraphArgs {
    /// Only this tool, what it can reach, and its triggers
    #[arg(value_name = "TOOL")]
    name: Option<Name>,
    /// How to draw it
    #[arg(long, value_enum, default_value_t)]
    format: GraphFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum GraphFormat {
    #[default]
    Tree,
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct GraphNode<'a> {
    kind: Kind,
    name: &'a str,
}

#[derive(Serialize)]
struct DefinitionGraph<'a> {
    nodes: BTreeSet<GraphNode<'a>>,
    edges: Vec<&'a Edge>,
}

impl GraphArgs {
    pub fn execute(mut self, context: &CliContext) -> Result<CliExit> {
        if let Some(name) = &mut self.name {
            *name = context.nearest_tool(name)?;
        }
        let session = context.synced()?;
        let edges = session.store.edges()?;
        let files = Kind::ALL
            .iter()
            .map(|kind| Ok((*kind, session.store.definition_files(*kind)?)))
            .collect::<Result<Vec<_>>>()?;
        let nodes = files.iter().flat_map(|(kind, files)| {
            files.iter().map(|(name, _)| GraphNode {
                kind: *kind,
                name: name.as_str(),
            })
        });
        let mut graph = DefinitionGraph {
            nodes: nodes.collect(),
            edges: edges.iter().collect(),
        };
        if let Some(name) = &self.name {
            session.tool(name, WhenBroken::UseLastGood)?;
            graph.keep_around(GraphNode {
                kind: Kind::Tool,
                name: name.as_str(),
            });
        }
        context.present(&graph, |graph| match self.format {
            GraphFormat::Tree => graph.print_trees(),
            GraphFormat::Mermaid => graph.print_mermaid(),
            GraphFormat::Dot => graph.print_dot(),
        })
    }
}

fn ends(edge: &Edge) -> (GraphNode<'_>, GraphNode<'_>) {
    let kind = if edge.relation == Relation::Invokes {
        Kind::Trigger
    } else {
        Kind::Tool
    };
    (
        GraphNode {
            kind,
            name: &edge.from,
        },
        GraphNode {
            kind: Kind::Tool,
            name: &edge.to,
        },
    )
}

impl<'a> DefinitionGraph<'a> {
    fn successors(&self) -> BTreeMap<GraphNode<'a>, Vec<GraphNode<'a>>> {
        let mut successors: BTreeMap<GraphNode, Vec<GraphNode>> = BTreeMap::new();
        for edge in &self.edges {
            let (from, to) = ends(edge);
            successors.entry(from).or_default().push(to);
        }
        successors
    }

    /// Keeps only the tool, its triggers and what it can reach.
    fn keep_around(&mut self, tool: GraphNode<'a>) {
        let successors = self.successors();
        let triggers = self
            .edges
            .iter()
            .map(|edge| ends(edge))
            .filter(|(from, to)| from.kind == Kind::Trigger && *to == tool);
        let mut waiting: Vec<GraphNode> = triggers.map(|(from, _)| from).chain([tool]).collect();
        self.nodes.clear();
        while let Some(node) = waiting.pop() {
            if self.nodes.insert(node) {
                waiting.extend(successors.get(&node).into_iter().flatten());
            }
        }
        self.edges.retain(|edge| self.nodes.contains(&ends(edge).0));
    }

    /// Draws a tree for each trigger, then for each tool that nothing calls. A tool's calls are drawn only once, so a
    /// cycle ends.
    fn print_trees(&self) {
        let successors = self.successors();
        let called: BTreeSet<&GraphNode> = successors.values().flatten().collect();
        let mut starts: Vec<&GraphNode> = self.nodes.iter().collect();
        starts.sort_by_key(|node| (called.contains(node), node.kind == Kind::Tool));
        let drawn = std::cell::RefCell::new(BTreeSet::new());
        let label = |node: GraphNode| match node.kind {
            Kind::Trigger => format!("{} (trigger)", node.name),
            Kind::Tool if successors.contains_key(&node) && drawn.borrow().contains(&node) => {
                format!("{} (as above)", node.name)
            }
            Kind::Tool => node.name.to_owned(),
        };
        let mut visit = |node| {
            let is_first_visit = drawn.borrow_mut().insert(node);
            match successors.get(&node) {
                Some(children) if is_first_visit => children.clone(),
                _ => Vec::new(),
            }
        };
        for start in starts {
            if !drawn.borrow().contains(start) {
                out::line(format::tree(*start, &label, &mut visit));
            }
        }
    }

    fn print_mermaid(&self) {
        // The ids are numbers, because a name such as `end` is a keyword in Mermaid.
        let ids: BTreeMap<&GraphNode, usize> = self.nodes.iter().zip(0..).collect();
        out::line("flowchart LR");
        for (GraphNode { kind, name }, id) in &ids {
            out::line(if *kind == Kind::Trigger {
                format!("  n{id}([\"{name}\"])")
            } else {
                format!("  n{id}[\"{name}\"]")
            });
        }
        for edge in &self.edges {
            let (from, to) = ends(edge);
            out::line(format_args!(
                "  n{} -->|{}| n{}",
                ids[&from], edge.relation, ids[&to]
            ));
        }
    }

    fn print_dot(&self) {
        let id = |node: &GraphNode| {
            if node.kind == Kind::Trigger {
                format!("\"trigger {}\"", node.name)
            } else {
                format!("\"{}\"", node.name)
            }
        };
        out::line("digraph tools {\n  rankdir=LR;");
        for node in &self.nodes {
            let shape = if node.kind == Kind::Trigger {
                "oval"
            } else {
                "box"
            };
            out::line(format_args!(
                "  {} [label=\"{}\", shape={shape}];",
                id(node),
                node.name
            ));
        }
        for edge in &self.edges {
            let (from, to) = ends(edge);
            out::line(format_args!(
                "  {} -> {} [label=\"{}\"];",
                id(&from),
                id(&to),
                edge.relation
            ));
        }
        out::line("}");
    }
}
