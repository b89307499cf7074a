//! Compiles and runs a template with the checks of `guard` between its instructions.
//!
//! minijinja's fuel bounds the time. It does not bound one step that prints or compares a huge value, and
//! there is no hook on operators, so the checks go into the compiled code.

use std::collections::BTreeMap;

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions};
use minijinja::{AutoEscape, Environment, Error, Value};

use super::guard;
use super::size::ValueSize;

const NAME: &str = "<string>";
/// The cache index that tells minijinja to look a filter or a test up each time.
const UNCACHED: u8 = !0;
/// The fuel runs out before pieces of plain text this short add up to much.
const SHORT_TEXT: usize = 8;

pub fn render(environment: &Environment, source: &str, context: Value) -> Result<String, Error> {
    let mut generator = CodeGenerator::new(NAME, source);
    generator.compile_stmt(&machinery::parse(
        source,
        NAME,
        environment.syntax().clone(),
    )?);
    let (text, _) = run(environment, generator, context)?;
    ValueSize::text(text.len()).check()?;
    Ok(text)
}

pub fn evaluate(environment: &Environment, source: &str, context: Value) -> Result<Value, Error> {
    let mut generator = CodeGenerator::new(NAME, source);
    generator.compile_expr(&machinery::parse_expr(source)?);
    let (_, value) = run(environment, generator, context)?;
    Ok(value.unwrap_or_default())
}

fn run<'a>(
    environment: &'a Environment<'a>,
    generator: CodeGenerator<'a>,
    context: Value,
) -> Result<(String, Option<Value>), Error> {
    let code = guarded(&generator.finish().0);
    let blocks = BTreeMap::new();
    let mut text = String::new();
    let mut output = machinery::make_string_output(&mut text);
    let (value, _) = machinery::eval(
        environment,
        &code,
        context,
        &blocks,
        &mut output,
        AutoEscape::None,
    )?;
    drop(output);
    Ok((text, value))
}

/// Copies the instructions with their checks, and moves each jump to where its target now is.
fn guarded<'a>(plain: &Instructions<'a>) -> Instructions<'a> {
    let instructions = || (0..).map_while(|index| Some((index, plain.get(index)?)));
    let has_namespace =
        instructions().any(|(_, instruction)| matches!(instruction, Instruction::SetAttr(_)));
    let mut code = Instructions::new(NAME, plain.source());
    let mut moved_to = Vec::new();
    let mut length = 0;
    for (index, instruction) in instructions() {
        moved_to.push(length);
        for step in with_checks(instruction.clone(), has_namespace) {
            length = 1 + match plain.get_span(index) {
                Some(span) => code.add_with_span(step, span),
                None => code.add_with_line(step, plain.get_line(index).unwrap_or(0) as u16),
            };
        }
    }
    moved_to.push(length);
    for index in 0..length {
        if let Some(
            Instruction::Jump(target)
            | Instruction::JumpIfFalse(target)
            | Instruction::JumpIfFalseOrPop(target)
            | Instruction::JumpIfTrueOrPop(target)
            | Instruction::Iterate(target)
            | Instruction::BuildMacro(_, target, _),
        ) = code.get_mut(index)
        {
            *target = moved_to[*target as usize];
        }
    }
    code
}

/// The instructions that replace one instruction.
fn with_checks(instruction: Instruction, has_namespace: bool) -> Vec<Instruction> {
    use Instruction::*;
    let look = |test| vec![DupTop, PerformTest(test, Some(1), UNCACHED), DiscardTop];
    let pass = |function, operands: usize| {
        vec![
            CallFunction(function, Some(operands as u16)),
            UnpackList(operands),
        ]
    };
    let settle = || vec![CallFunction(guard::SETTLE, Some(1))];
    let (before, after) = match instruction {
        ApplyFilter(name, Some(count), _) => {
            return vec![
                LoadConst(name.into()),
                ApplyFilter(guard::FILTER, Some(count + 1), UNCACHED),
            ];
        }
        // The count of the arguments is on the stack.
        ApplyFilter(name, None, _) => {
            let call = ApplyFilter(guard::FILTER, None, UNCACHED);
            return vec![LoadConst(name.into()), Swap, LoadConst(1.into()), Add, call];
        }
        Add => (pass(guard::ADD, 2), look(guard::ADDED)),
        Mul => (pass(guard::MULTIPLY, 2), settle()),
        Slice => (vec![], settle()),
        StringConcat if has_namespace => (pass(guard::CONCATENATE, 2), look(guard::MADE)),
        StringConcat | BuildList(Some(_)) | BuildTuple(_) | BuildMap(_) | CallFunction(..)
        | CallMethod(..) | CallObject(_) | EndCapture => (vec![], look(guard::MADE)),
        UnpackLists(count) => (pass(guard::SPREAD, count), vec![]),
        SetAttr(_) => (
            [vec![Swap], look(guard::STORED), vec![Swap]].concat(),
            vec![],
        ),
        EmitRaw(text) if text.len() > SHORT_TEXT => (
            vec![],
            vec![
                LoadConst(().into()),
                PerformTest(guard::MADE, Some(1), UNCACHED),
                DiscardTop,
            ],
        ),
        _ => return vec![instruction],
    };
    [before, vec![instruction], after].concat()
}
