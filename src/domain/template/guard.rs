//! The checks that `program` puts round a template's instructions. They keep every value within the limits
//! from the moment it is made, so that nothing which prints, compares or drops one needs a check.

use std::collections::VecDeque;

use minijinja::value::{Rest, Tuple, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::size::{self, ValueSize};
use super::{forecast, source};
use crate::heap::HeapMark;
use crate::limits;

// The names of the checks that run as minijinja tests, each of which looks at one value.
pub const MADE: &str = "<made>";
pub const ADDED: &str = "<added>";
pub const STORED: &str = "<stored>";
// The names of the checks that run as functions, which give back what they were given.
pub const SETTLE: &str = "<settle>";
pub const ADD: &str = "<add>";
pub const MULTIPLY: &str = "<multiply>";
pub const CONCATENATE: &str = "<concatenate>";
pub const SPREAD: &str = "<spread>";
/// The filter that calls the one named by its last argument.
pub const FILTER: &str = "<filter>";

/// The filters that give back only parts of their arguments, which need no second look.
const SELECTING: &[&str] = &[
    "attr",
    "d",
    "default",
    "first",
    "last",
    "list",
    "max",
    "min",
    "reject",
    "rejectattr",
    "select",
    "selectattr",
    "sort",
    "unique",
];
/// Values that are measured for the fuel of one instruction.
const VALUES_PER_FUEL: usize = 8;
const REMEMBERED_LISTS: usize = 32;

pub fn install(environment: &mut Environment) {
    environment.add_global(source::ONE, 1);
    environment.add_test(MADE, |state: &mut State, value: &Value| {
        check(state, value)?;
        Ok::<_, Error>(true)
    });
    environment.add_test(ADDED, added);
    environment.add_test(STORED, |value: &Value| {
        size::check_storable(value)?;
        Ok::<_, Error>(true)
    });
    environment.add_function(SETTLE, settle);
    environment.add_function(ADD, add);
    environment.add_function(MULTIPLY, multiply);
    environment.add_function(CONCATENATE, |state: &mut State, operands: Rest<Value>| {
        check_changing(state, &operands)?;
        Ok::<_, Error>(for_unpacking(operands.0))
    });
    environment.add_function(SPREAD, |lists: Rest<Value>| {
        let lengths = lists
            .iter()
            .map(|list| ValueSize::list(list.len().unwrap_or(0)));
        lengths
            .fold(ValueSize::default(), ValueSize::plus)
            .check()?;
        Ok::<_, Error>(for_unpacking(lists.0))
    });
    environment.add_filter(FILTER, filter);
    environment.add_function("debug", debug);
}

/// What the checks of one rendering share.
struct GuardState {
    start: HeapMark,
    /// The sizes of the latest lists, newest first. Without them, a list that grows by an item at a time would take
    /// quadratic time.
    lists: VecDeque<(Value, ValueSize)>,
    /// The size of the list that `+` is about to make.
    sum: Option<ValueSize>,
}

impl GuardState {
    fn of<'a>(state: &'a mut State) -> &'a mut Self {
        state.get_or_insert_extension_with(|| Self {
            start: HeapMark::now(),
            lists: VecDeque::new(),
            sum: None,
        })
    }

    fn recall(&mut self, list: &Value) -> Option<ValueSize> {
        let index = self
            .lists
            .iter()
            .position(|(known, _)| minijinja::tests::is_sameas(known, list))?;
        self.lists.remove(index).map(|(_, size)| size)
    }

    fn remember(&mut self, list: &Value, size: ValueSize) {
        self.lists.truncate(REMEMBERED_LISTS - 1);
        self.lists.push_front((list.clone(), size));
    }
}

pub fn check_memory(start: HeapMark) -> Result<(), Error> {
    if start.growth() > limits::TEMPLATE_MEMORY_BYTES {
        return Err(size::beyond(
            "it needs more memory",
            limits::in_words(limits::TEMPLATE_MEMORY_BYTES),
        ));
    }
    Ok(())
}

pub fn check(state: &mut State, value: &Value) -> Result<ValueSize, Error> {
    check_memory(GuardState::of(state).start)?;
    let size = ValueSize::of(value)?;
    state.consume_fuel((size.values / VALUES_PER_FUEL) as u64)?;
    Ok(size)
}

/// Checks again the values that can change, since a namespace may have grown since it was made.
fn check_changing(state: &mut State, values: &[Value]) -> Result<(), Error> {
    for value in values {
        if size::can_change(value) {
            check(state, value)?;
        }
    }
    Ok(())
}

/// Packs operands so that `UnpackList` restores their order on the stack. It leaves the first item on top of the stack.
fn for_unpacking(mut operands: Vec<Value>) -> Value {
    operands.reverse();
    Tuple::from(operands).into()
}

/// Works out a lazy list, which would otherwise hide a chain of all those that it was made from.
fn settle(state: &mut State, value: &Value) -> Result<Value, Error> {
    check(state, value)?;
    if value.kind() != ValueKind::Iterable {
        return Ok(value.clone());
    }
    let items = value.try_iter()?.checked().collect::<Result<Vec<_>, _>>()?;
    Ok(Value::make_object_iterable(items, |items| {
        Box::new(items.iter().cloned())
    }))
}

fn add(state: &mut State, Rest(mut operands): Rest<Value>) -> Result<Value, Error> {
    if operands
        .iter()
        .all(|operand| matches!(operand.kind(), ValueKind::Seq | ValueKind::Iterable))
    {
        let mut sum = ValueSize::default();
        for list in &mut operands {
            // A sum of empty lists has no size, yet takes twice as long to go through each time it doubles.
            if list.len() == Some(0) && !list.is_tuple() {
                *list = Vec::<Value>::new().into();
            }
            let size = match GuardState::of(state).recall(list) {
                Some(size) => size,
                None => check(state, list)?,
            };
            GuardState::of(state).remember(list, size);
            sum = sum.plus(size);
        }
        // Two lists become one.
        sum.values -= 1;
        sum.check()?;
        GuardState::of(state).sum = Some(sum);
    }
    Ok(for_unpacking(operands))
}

fn added(state: &mut State, value: &Value) -> Result<bool, Error> {
    let guard = GuardState::of(state);
    if let Some(size) = guard.sum.take() {
        guard.remember(value, size);
        check_memory(guard.start)?;
    } else {
        check(state, value)?;
    }
    Ok(true)
}

fn multiply(left: &Value, right: &Value) -> Result<Value, Error> {
    for (repeated, times) in [(left, right), (right, left)] {
        let length = repeated
            .len()
            .unwrap_or(0)
            .saturating_mul(times.as_usize().unwrap_or(0));
        if repeated.as_str().is_some() {
            ValueSize::text(length).check()?;
        } else {
            ValueSize::list(length).check()?;
        }
    }
    Ok(for_unpacking(vec![left.clone(), right.clone()]))
}

fn filter(state: &mut State, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let mut arguments = arguments.into_values();
    let name = arguments.pop().unwrap_or_default();
    let name = name.as_str().unwrap_or_default();
    check_changing(state, &arguments)?;
    forecast::of_filter(name, &arguments)?.check()?;
    if name == "map" {
        guard_mapped_filter(state, &mut arguments)?;
    }
    let result = state
        .apply_filter(name, &arguments)
        .map_err(|error| match error.kind() {
            ErrorKind::UnknownFilter if name != "map" => {
                Error::new(error.kind(), format!("filter {name} is unknown"))
            }
            _ => error,
        })?;
    if SELECTING.contains(&name) {
        check_memory(GuardState::of(state).start)?;
        return Ok(result);
    }
    let result = settle(state, &result)?;
    if name != "chain" {
        return Ok(result);
    }
    // `chain` is lazy even where it gives a list or a map.
    Ok(match (result.kind(), result.as_object()) {
        (ValueKind::Seq, Some(list)) => list.try_iter().into_iter().flatten().collect(),
        (ValueKind::Map, Some(map)) => {
            Value::from_pairs(map.try_iter_pairs().into_iter().flatten())
        }
        _ => result,
    })
}

/// The one built-in function that writes out its arguments, or without any, every variable.
fn debug(state: &State, arguments: Rest<Value>) -> Result<String, Error> {
    let names = if arguments.is_empty() {
        state.known_variables()
    } else {
        Vec::new()
    };
    let mut size = ValueSize::default();
    for value in names
        .iter()
        .filter_map(|name| state.lookup(name))
        .chain(arguments.iter().cloned())
    {
        size = size.plus(ValueSize::indented(&value, 4)?);
        size.check()?;
    }
    Ok(minijinja::functions::debug(state, arguments))
}

/// Turns `map('f', a)` into `map(FILTER, a, 'f')`.
fn guard_mapped_filter(state: &mut State, arguments: &mut Vec<Value>) -> Result<(), Error> {
    // Each argument can name a further `map`.
    if arguments.len() > limits::NESTING {
        return Err(size::too_deep());
    }
    let name = arguments.get(1).and_then(Value::as_str);
    if name.is_some_and(|name| minijinja::tests::is_filter(state, name)) {
        let name = std::mem::replace(&mut arguments[1], FILTER.into());
        let keywords_at = arguments.iter().position(Value::is_kwargs);
        arguments.insert(keywords_at.unwrap_or(arguments.len()), name);
    }
    Ok(())
}
