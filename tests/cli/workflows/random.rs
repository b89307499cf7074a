//! Random graphs with failures, approvals and cancels, checked against a model of the rules.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{log, waiting_ids, workspace};
use crate::support::{Scratch, binary, id_of};

const GRAPHS: u64 = 30;

#[derive(Debug)]
struct Node {
    needs: Vec<usize>,
    items: usize,
    /// The node's first item fails, with this `on_failure`.
    fails: Option<&'static str>,
    asks: bool,
    /// Whether the node cancels the whole run.
    cancels: bool,
}

/// Picks each of the nodes before `index` with a chance of one in three.
fn earlier_nodes(random: &mut Rng, index: usize) -> Vec<usize> {
    let mut picked = Vec::new();
    for earlier in 0..index {
        if random.u8(..3) == 0 {
            picked.push(earlier);
        }
    }
    picked
}

fn graph(random: &mut Rng) -> Vec<Node> {
    let node = |index| Node {
        needs: earlier_nodes(random, index),
        items: [1, 1, 3][random.usize(..3)],
        fails: ["stop", "continue", "continue", "ignore", "ignore"]
            .get(random.usize(..20))
            .copied(),
        asks: random.u8(..6) == 0,
        cancels: random.u8(..30) == 0,
    };
    (0..7).map(node).collect()
}

fn definition(nodes: &[Node], random: &mut Rng) -> String {
    let step = |(index, node): (usize, &Node)| {
        let middle = match node {
            Node { cancels: true, .. } => {
                format!(
                    "'{}' runs cancel $(cat root) & sleep 60",
                    binary().display()
                )
            }
            _ => "true".into(),
        };
        let end = if node.fails.is_some() {
            "test $ARG_ITEM != 0"
        } else {
            "true"
        };
        json!({
            "id": format!("s{index}"), "needs": node.needs.iter().map(|need| format!("s{need}")).collect::<Vec<_>>(),
            "for_each": Vec::from_iter(0..node.items), "parallel": random.u8(1..4), "on_failure": node.fails.unwrap_or("stop"),
            "approval": if node.asks { "confirm" } else { "automatic" },
            "script": format!("echo +{index}.$ARG_ITEM >> log; {middle}; echo -{index}.$ARG_ITEM >> log; {end}"),
        })
    };
    let mut steps: Vec<Value> = nodes.iter().enumerate().map(step).collect();
    random.shuffle(&mut steps);
    let root = format!(
        "'{}' history main | awk 'NR == 2 {{ print $1 }}' > root",
        binary().display()
    );
    let context = nodes
        .iter()
        .any(|node| node.cancels)
        .then(|| json!({"script": root}));
    json!({"context": Vec::from_iter(context), "steps": steps, "finally": [{"script": "echo finally >> log"}]}).to_string()
}

/// Decides what waits until the run has ended. Gives the run, and whether a person ended it.
fn play(scratch: &Scratch, random: &mut Rng) -> (Value, Option<&'static str>) {
    let jobs = ["1", "2", "9"][random.usize(..3)];
    let run = scratch
        .run(&["run", "--json", "--jobs", jobs, "main"])
        .json();
    let mut ending = None;
    while let Some(call) = random.choice(waiting_ids(scratch)) {
        let (words, status): (&[&str], _) = match random.u8(..12) {
            0 => (&["deny"], Some("denied")),
            1 => (&["runs", "cancel"], Some("cancelled")),
            _ => (&["approve"], None),
        };
        scratch.run(&[words, &[&call]].concat());
        ending = status.or(ending);
    }
    (scratch.json(&["runs", "show", id_of(&run)]), ending)
}

#[test]
fn steps_keep_their_order_run_once_and_all_reach_a_final_status() {
    let mut endings = BTreeSet::new();
    for seed in 0..GRAPHS {
        let random = &mut Rng::with_seed(seed);
        let nodes = graph(random);
        let scratch = workspace(&definition(&nodes, random));
        let (run, ending) = play(&scratch, random);
        let log = log(&scratch);
        let marks = Vec::from_iter(log.split(' '));
        let about = format!("seed {seed}: {nodes:?}\n{log}\n{}", run["error"]);
        let place = |sign: char, step: usize, item: usize| {
            marks
                .iter()
                .position(|mark| *mark == format!("{sign}{step}.{item}"))
        };

        assert_eq!(
            marks.len(),
            BTreeSet::from_iter(&marks).len(),
            "something ran twice; {about}"
        );
        assert_eq!(marks.last(), Some(&"finally"), "{about}");
        assert!(
            scratch
                .runs()
                .iter()
                .all(|run| !run["completed_at"].is_null()),
            "{about}"
        );
        let mut may_run: Vec<bool> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            may_run.push(
                node.needs.iter().all(|need| {
                    may_run[*need] && matches!(nodes[*need].fails, None | Some("ignore"))
                }),
            );
            for start in (0..node.items).filter_map(|item| place('+', index, item)) {
                let has_ended = |need: &usize| {
                    (0..nodes[*need].items)
                        .all(|item| place('-', *need, item).is_some_and(|end| end < start))
                };
                assert!(
                    may_run[index] && node.needs.iter().all(has_ended),
                    "s{index} started too soon; {about}"
                );
            }
        }
        let began = |wanted: &dyn Fn(&Node) -> bool| {
            (0..nodes.len()).any(|index| {
                wanted(&nodes[index]) && (0..3).any(|item| place('+', index, item).is_some())
            })
        };
        let has_failed = |policy| {
            (0..nodes.len())
                .any(|index| nodes[index].fails == Some(policy) && place('-', index, 0).is_some())
        };
        let expected = match ending {
            _ if began(&|node| node.cancels) => "cancelled",
            Some(status) => status,
            None if has_failed("stop") || has_failed("continue") => "failed",
            None => "completed",
        };
        assert_eq!(run["status"], expected, "{about}");
        if expected == "completed" || (expected == "failed" && !has_failed("stop")) {
            let is_whole = |index: usize| {
                (0..nodes[index].items).all(|item| place('-', index, item).is_some())
            };
            assert!(
                (0..nodes.len()).all(|index| is_whole(index) == may_run[index]),
                "a step was left out; {about}"
            );
        }
        endings.insert(expected);
    }
    assert!(
        ["completed", "failed", "cancelled"]
            .iter()
            .all(|status| endings.contains(status)),
        "{endings:?}"
    );
}
