use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::cli::ui::{format, out};
use crate::cli::{Context, Exit};
use crate::domain::{Kind, Name, Word};
use crate::error::Result;
use crate::store::{Edge, Relation};
use crate::workspace::WhenBroken;

#[derive(clap::Args)]
pub struct Args {
    /// Only this tool, what it can reach, and its triggers
    #[arg(value_name = "TOOL")]
    name: Option<Name>,
    /// How to draw it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Tree,
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Node<'a> {
    kind: Kind,
    name: &'a str,
}

#[derive(Serialize)]
struct Graph<'a> {
    nodes: BTreeSet<Node<'a>>,
    edges: Vec<&'a Edge>,
}

impl Args {
    pub fn execute(mut self, context: &Context) -> Result<Exit> {
        self.name = self.name.map(|it| context.nearest_tool(&it)).transpose()?;
        let session = context.synced()?;
        let edges = session.store.edges()?;
        let homes = Kind::ALL
            .iter()
            .map(|kind| Ok((*kind, session.store.homes(*kind)?)))
            .collect::<Result<Vec<_>>>()?;
        let nodes = homes.iter().flat_map(|(kind, homes)| {
            homes.iter().map(|(name, _)| Node {
                kind: *kind,
                name: name.as_str(),
            })
        });
        let mut graph = Graph {
            nodes: nodes.collect(),
            edges: edges.iter().collect(),
        };
        if let Some(name) = &self.name {
            session.tool(name, WhenBroken::UseLastGood)?;
            graph.keep_around(Node {
                kind: Kind::Tool,
                name: name.as_str(),
            });
        }
        context.present(&graph, |graph| match self.format {
            Format::Tree => graph.print_trees(),
            Format::Mermaid => graph.print_mermaid(),
            Format::Dot => graph.print_dot(),
        })
    }
}

fn ends(edge: &Edge) -> (Node<'_>, Node<'_>) {
    let kind = if edge.relation == Relation::Invokes {
        Kind::Trigger
    } else {
        Kind::Tool
    };
    (
        Node {
            kind,
            name: &edge.from,
        },
        Node {
            kind: Kind::Tool,
            name: &edge.to,
        },
    )
}

impl<'a> Graph<'a> {
    fn successors(&self) -> BTreeMap<Node<'a>, Vec<Node<'a>>> {
        let mut successors: BTreeMap<Node, Vec<Node>> = BTreeMap::new();
        self.edges
            .iter()
            .map(|edge| ends(edge))
            .for_each(|(from, to)| successors.entry(from).or_default().push(to));
        successors
    }

    fn keep_around(&mut self, tool: Node<'a>) {
        let successors = self.successors();
        let triggers = self
            .edges
            .iter()
            .map(|edge| ends(edge))
            .filter(|(from, to)| from.kind == Kind::Trigger && *to == tool);
        let mut waiting: Vec<Node> = triggers.map(|(from, _)| from).chain([tool]).collect();
        self.nodes.clear();
        while let Some(node) = waiting.pop() {
            if self.nodes.insert(node) {
                waiting.extend(successors.get(&node).into_iter().flatten());
            }
        }
        self.edges.retain(|edge| self.nodes.contains(&ends(edge).0));
    }

    /// Triggers first, then tools that nothing calls. A tool's calls are drawn once, so cycles end.
    fn print_trees(&self) {
        let successors = self.successors();
        let called: BTreeSet<&Node> = successors.values().flatten().collect();
        let mut starts: Vec<&Node> = self.nodes.iter().collect();
        starts.sort_by_key(|node| (called.contains(node), node.kind == Kind::Tool));
        let drawn = std::cell::RefCell::new(BTreeSet::new());
        let label = |node: Node| match node.kind {
            Kind::Trigger => format!("{} (trigger)", node.name),
            Kind::Tool if successors.contains_key(&node) && drawn.borrow().contains(&node) => {
                format!("{} (as above)", node.name)
            }
            Kind::Tool => node.name.to_owned(),
        };
        let children = |node| {
            successors
                .get(&node)
                .filter(|_| !drawn.borrow().contains(&node))
                .cloned()
                .unwrap_or_default()
        };
        let mut visit = |node| (children(node), drawn.borrow_mut().insert(node)).0;
        for start in starts {
            if !drawn.borrow().contains(start) {
                out::line(format::tree(*start, &label, &mut visit));
            }
        }
    }

    fn print_mermaid(&self) {
        // Numbers as ids, because a name such as `end` is a keyword there.
        let ids: BTreeMap<&Node, usize> = self.nodes.iter().zip(0..).collect();
        out::line("flowchart LR");
        for (Node { kind, name }, id) in &ids {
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
        let id = |node: &Node| {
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
