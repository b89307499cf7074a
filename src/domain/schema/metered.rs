//! A view of a JSON value that ends jsonschema's search for errors once they have taken enough memory.
//!
//! jsonschema collects every error before it gives the first, with those of each branch of a `oneOf` inside it:
//! millions for a long list, and twice as many for each level of a recursive schema.

use std::borrow::Cow;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;

use jsonschema::json::{self, Json, NodeIdentity, SerdeJson};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;

use crate::domain::Object;
use crate::heap::HeapMark;
use crate::limits;

#[derive(Clone, Copy)]
enum Meter {
    Off,
    Running(HeapMark),
    /// Lists and maps now look empty, so further errors are not to be believed.
    Spent(HeapMark),
}

thread_local! {
    static METER: Cell<Meter> = const { Cell::new(Meter::Off) };
}

/// The value that errors are given once the meter is spent, so that they can be dropped.
static UNSEEN: LazyLock<Value> = LazyLock::new(|| "\0unseen".into());

/// The payload of the unwinding that ends a search which cannot be cut short in any other way.
struct GaveUp;

/// The first errors, in order. None at all when even the first is too large to work out.
pub fn first_errors<'a>(
    validator: &'a Validator<Metered>,
    value: &'a Value,
) -> Vec<ValidationError<'a>> {
    let errors = metered(|| validator.iter_errors(View(value)).collect());
    if !errors.is_empty() {
        return errors;
    }
    // Here an `anyOf` takes note of its value before its branches can spend the budget.
    metered(|| validator.validate(View(value)).err().into_iter().collect())
}

fn metered<'a>(search: impl FnOnce() -> Vec<ValidationError<'a>>) -> Vec<ValidationError<'a>> {
    METER.set(Meter::Running(HeapMark::now()));
    let errors = panic::catch_unwind(AssertUnwindSafe(search));
    METER.set(Meter::Off);
    match errors {
        Ok(errors) => errors
            .into_iter()
            .take_while(|error| **error.instance() != *UNSEEN)
            .collect(),
        Err(cause) if cause.is::<GaveUp>() => Vec::new(),
        Err(cause) => panic::resume_unwind(cause),
    }
}

fn has_budget() -> bool {
    !matches!(METER.get(), Meter::Spent(_))
}

pub struct Metered;

pub struct View<'a, T>(pub &'a T);

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl Json for Metered {
    type Node<'a> = View<'a, Value>;
    type PreparedKey = String;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = SerdeJson::KEYS_PER_LOOKUP;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(
        buffer: &mut (),
        text: &str,
        work: impl FnOnce(Self::Node<'_>) -> T,
    ) -> T {
        SerdeJson::with_string_node(buffer, text, |node| work(View(node)))
    }
}

impl<'a> json::Node<'a, Metered> for View<'a, Value> {
    type Object = View<'a, Object>;
    type Array = View<'a, Vec<Value>>;
    type Number = &'a serde_json::Number;

    fn as_object(&self) -> Option<Self::Object> {
        Value::as_object(self.0).map(View)
    }

    fn as_array(&self) -> Option<Self::Array> {
        Value::as_array(self.0).map(View)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.0.as_str().map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<Self::Number> {
        Value::as_number(self.0)
    }

    fn as_boolean(&self) -> Option<bool> {
        self.0.as_bool()
    }

    fn is_null(&self) -> bool {
        Value::is_null(self.0)
    }

    fn json_type(&self) -> JsonType {
        json::Node::<SerdeJson>::json_type(&self.0)
    }

    fn equals_value(&self, expected: &Value) -> bool {
        json::cmp::equal(self.0, expected)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        json::Node::<SerdeJson>::identity(&self.0)
    }

    /// Called for each error that is made.
    fn to_value(&self) -> Cow<'a, Value> {
        match METER.get() {
            Meter::Running(start) if start.growth() > limits::SCHEMA_ERROR_BYTES => {
                METER.set(Meter::Spent(start))
            }
            // References can multiply the errors of one value, with no list or map to cut short.
            Meter::Spent(start) if start.growth() > 2 * limits::SCHEMA_ERROR_BYTES => {
                panic::resume_unwind(Box::new(GaveUp))
            }
            Meter::Spent(_) => return Cow::Borrowed(&UNSEEN),
            Meter::Off | Meter::Running(_) => {}
        }
        Cow::Borrowed(self.0)
    }
}

/// An iterator over a list or a map that ends early once the budget is spent.
pub struct MeteredIter<I>(I);

impl<'a> Iterator for MeteredIter<serde_json::map::Iter<'a>> {
    type Item = (&'a str, View<'a, Value>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, entry) = self.0.next()?;
        if !has_budget() {
            return None;
        }
        Some((name.as_str(), View(entry)))
    }
}

impl<'a> Iterator for MeteredIter<std::slice::Iter<'a, Value>> {
    type Item = View<'a, Value>;

    fn next(&mut self) -> Option<Self::Item> {
        let item = self.0.next()?;
        if !has_budget() {
            return None;
        }
        Some(View(item))
    }
}

impl<'a> json::Object<'a, Metered> for View<'a, Object> {
    type Node = View<'a, Value>;
    type MemberName = &'a str;
    type MembersIter = MeteredIter<serde_json::map::Iter<'a>>;

    fn len(&self) -> usize {
        Object::len(self.0)
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        if !has_budget() {
            return None;
        }
        Object::get(self.0, key).map(View)
    }

    fn members(&self) -> Self::MembersIter {
        MeteredIter(self.0.iter())
    }
}

impl<'a> json::Array<'a, Metered> for View<'a, Vec<Value>> {
    type Node = View<'a, Value>;
    type ElementsIter = MeteredIter<std::slice::Iter<'a, Value>>;

    fn len(&self) -> usize {
        Vec::len(self.0)
    }

    fn elements(&self) -> Self::ElementsIter {
        MeteredIter(self.0.iter())
    }

    fn is_unique(&self) -> bool {
        json::unique::is_unique(self.0)
    }
}
