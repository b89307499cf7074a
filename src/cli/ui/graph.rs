//! A tool's steps, drawn from the top down. Each step's line runs down to those that wait for it.

use console::{measure_text_width, pad_str, style};

use super::{out, safe};
use crate::domain::{Program, Step, StepGraph, StepList, Template, Tool, plain_text};
use crate::text;

/// A wider drawing could not be followed, and `after` says the same.
const MOST_LANES: usize = 12;

pub fn print(tool: &Tool) {
    for (list, steps) in tool
        .step_lists()
        .into_iter()
        .filter(|(_, steps)| !steps.is_empty())
    {
        out::line(format_args!("\n{}", style(list).bold()));
        lines(list, steps).into_iter().for_each(out::line);
    }
}

fn lines(list: StepList, steps: &[Step]) -> Vec<String> {
    let graph = StepGraph::of(list, steps);
    let (stages, mut order) = (graph.stages(), Vec::from_iter(0..steps.len()));
    order.sort_by_key(|step| stages[*step]);
    let drawn = draw(&graph, &order);
    let width = steps
        .iter()
        .map(|step| measure_text_width(step.label()))
        .max()
        .unwrap_or(0);
    let line = |(index, drawn): (&usize, String)| {
        let (step, needs) = (&steps[*index], &graph.needs[*index]);
        let names: Vec<&str> = needs.iter().map(|need| steps[*need].label()).collect();
        let after = (step.needs.is_some() && !names.is_empty())
            .then(|| format!("after {}", names.join(", ")));
        let details = safe(
            &details(step)
                .into_iter()
                .chain(after)
                .collect::<Vec<_>>()
                .join("; "),
        );
        let label = pad_str(step.label(), width, console::Alignment::Left, None);
        format!("  {drawn} {label}  {}", style(details).dim())
            .trim_end()
            .to_owned()
    };
    order.iter().zip(drawn).map(line).collect()
}

/// A row for each step. A step keeps its lane until the last that waits for it.
fn draw(graph: &StepGraph, order: &[usize]) -> Vec<String> {
    let mut awaited = vec![0; order.len()];
    graph
        .needs
        .iter()
        .flatten()
        .for_each(|need| awaited[*need] += 1);
    let (mut lanes, mut rows) = (Vec::<Option<usize>>::new(), Vec::new());
    for step in order {
        let joined: Vec<usize> = (0..lanes.len())
            .filter(|lane| lanes[*lane].is_some_and(|it| graph.needs[*step].contains(&it)))
            .collect();
        graph.needs[*step]
            .iter()
            .for_each(|need| awaited[*need] -= 1);
        lanes
            .iter_mut()
            .for_each(|lane| _ = lane.take_if(|it| awaited[*it] == 0));
        // A step that needs nothing must not seem to follow the one above.
        let free = || {
            lanes
                .iter()
                .position(Option::is_none)
                .filter(|_| !joined.is_empty() || awaited[*step] == 0)
        };
        let own = joined
            .iter()
            .copied()
            .find(|lane| lanes[*lane].is_none())
            .or_else(free)
            .unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(own + 1), None);
        let (left, right) = (
            joined.first().map_or(own, |first| own.min(*first)),
            joined.last().map_or(own, |last| own.max(*last)),
        );
        let cell = |lane: usize| {
            let mark = match (joined.contains(&lane), lanes[lane].is_some()) {
                _ if lane == own => '●',
                (true, goes_on) if lane == left => {
                    if goes_on {
                        '├'
                    } else {
                        '╰'
                    }
                }
                (true, goes_on) if lane == right => {
                    if goes_on {
                        '┤'
                    } else {
                        '╯'
                    }
                }
                (true, goes_on) => {
                    if goes_on {
                        '┼'
                    } else {
                        '┴'
                    }
                }
                (false, true) => '│',
                (false, false) => {
                    if (left..right).contains(&lane) {
                        '─'
                    } else {
                        ' '
                    }
                }
            };
            [
                mark,
                if (left..right).contains(&lane) {
                    '─'
                } else {
                    ' '
                },
            ]
        };
        rows.push((0..lanes.len()).flat_map(cell).collect::<String>());
        lanes[own] = Some(*step).filter(|step| awaited[*step] > 0);
    }
    let width = 2 * lanes.len() - 1;
    let fit = |row: String| {
        if lanes.len() > MOST_LANES {
            "●".into()
        } else {
            format!("{:width$}", row.trim_end())
        }
    };
    rows.into_iter().map(fit).collect()
}

fn details(step: &Step) -> Vec<String> {
    let work = match (
        step.callee(),
        step.inline().map(|inline| &inline.command.program),
    ) {
        (_, Some(Program::Script { script, .. })) => Some(text::shorten(script, 50)),
        (_, Some(Program::Argv { command })) => Some(text::shorten(
            &command
                .iter()
                .map(Template::source)
                .collect::<Vec<_>>()
                .join(" "),
            50,
        )),
        (tool, None) => tool
            .filter(|tool| tool.as_str() != step.label())
            .map(ToString::to_string),
    };
    let work = step
        .description
        .as_deref()
        .map(|about| text::shorten(about, 70))
        .or(work);
    let items = step.for_each.as_ref().map(|items| {
        format!(
            "for each of {}",
            text::shorten(&plain_text(items.source()), 40)
        )
    });
    let at_once = step.parallel.map(|count| format!("{count} at once"));
    let condition = step
        .condition
        .as_ref()
        .map(|condition| format!("if {}", text::shorten(condition.source(), 40)));
    let on_failure = step.on_failure.map(|policy| format!("on failure {policy}"));
    [work, items, at_once, condition, on_failure]
        .into_iter()
        .flatten()
        .collect()
}
