//! Describes a field: its name, the shape of its value and its help text.

use crate::domain::Word;

/// The shape of a field's value, as far as an editor needs to know it.
#[derive(Debug, Clone, Copy)]
pub enum FieldShape {
    Text,
    Texts,
    TextMap,
    Boolean,
    Integer,
    Integers,
    Number,
    Risk,
    OneOf(fn() -> Vec<&'static str>),
    /// One of these, or a length of time.
    WordOrLength(&'static [&'static str]),
    Map,
    Any,
    Record(&'static [FieldInfo]),
    Records(&'static [FieldInfo]),
    NamedRecords(&'static [FieldInfo]),
    /// A map from each name to a record, a list of records, or nothing.
    NamedLists(&'static [FieldInfo]),
}

#[derive(Debug, Clone, Copy)]
pub struct FieldInfo {
    pub name: &'static str,
    pub shape: FieldShape,
    pub about: &'static str,
}

pub const fn field(name: &'static str, shape: FieldShape, about: &'static str) -> FieldInfo {
    FieldInfo { name, shape, about }
}

pub const fn one_of<W: Word>() -> FieldShape {
    FieldShape::OneOf(|| W::spellings().collect())
}

pub fn names(fields: &[FieldInfo]) -> Vec<&'static str> {
    fields.iter().map(|field| field.name).collect()
}
