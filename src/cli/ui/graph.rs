//! A tool's steps, drawn from the top down. Each step's line runs down to those that wait for it.

use console::{measure_text_width, pad_str, style};

use super::{out, safe};
use crate::domain::{Program, Step, StepGraph, StepList, Template, Tool, plain_text};
use crate::text;

/// With more lanes than this no lines are drawn: nobody could follow them, and each step's `after` says the same.
const MOST_LANES: usize = 12;

pub fn print(tool: &Tool) {
    for (list, steps) in tool
        .step_lists()
        .into_iter()
        .filter(|(_, steps)| !steps.is_empty())
    {
        out::line(format_args!("\n{}", style(list).bold()));
        for line in lines(list, steps) {
            out::line(line);
        }
    }
}

fn lines(list: StepList, steps: &[Step]) -> Vec<String> {
    let graph = StepGraph::of(list, steps);
    let stages = graph.stages();
    let mut order = Vec::from_iter(0..steps.len());
    order.sort_by_key(|step| stages[*step]);
    let drawn = draw(&graph, &order);
    let width = steps
        .iter()
        .map(|step| measure_text_width(step.label()))
        .max()
        .unwrap_or(0);
    let line = |(index, drawn): (&usize, String)| {
        let step = &steps[*index];
        let needs = &graph.needs[*index];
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

/// Draws a row for each step. A step keeps its lane until the last step that waits for it.
fn draw(graph: &StepGraph, order: &[usize]) -> Vec<String> {
    let mut awaited = vec![0; order.len()];
    for need in graph.needs.iter().flatten() {
        awaited[*need] += 1;
    }
    let mut lanes = Vec::<Option<usize>>::new();
    let mut rows = Vec::new();
    for step in order {
        let joined: Vec<usize> = (0..lanes.len())
            .filter(|lane| lanes[*lane].is_some_and(|owner| graph.needs[*step].contains(&owner)))
            .collect();
        for need in &graph.needs[*step] {
            awaited[*need] -= 1;
        }
        for lane in &mut lanes {
            lane.take_if(|owner| awaited[*owner] == 0);
        }

        // A step that needs nothing must not seem to follow the one above.
        let may_reuse_lane = !joined.is_empty() || awaited[*step] == 0;
        let mut own = joined.iter().copied().find(|lane| lanes[*lane].is_none());
        if own.is_none() && may_reuse_lane {
            own = lanes.iter().position(Option::is_none);
        }
        let own = own.unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(own + 1), None);

        let left = joined.first().map_or(own, |first| own.min(*first));
        let right = joined.last().map_or(own, |last| own.max(*last));
        let cell = |lane: usize| {
            let filler = if (left..right).contains(&lane) {
                '─'
            } else {
                ' '
            };
            let goes_on = lanes[lane].is_some();
            let mark = if lane == own {
                '●'
            } else if joined.contains(&lane) {
                let (through, ending) = if lane == left {
                    ('├', '╰')
                } else if lane == right {
                    ('┤', '╯')
                } else {
                    ('┼', '┴')
                };
                if goes_on { through } else { ending }
            } else if goes_on {
                '│'
            } else {
                filler
            };
            [mark, filler]
        };
        rows.push((0..lanes.len()).flat_map(cell).collect::<String>());
        lanes[own] = (awaited[*step] > 0).then_some(*step);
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
