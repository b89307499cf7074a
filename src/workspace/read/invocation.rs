//! The fields that shape a tool's command line.

use super::field::Field;
use super::names::Names;
use crate::domain::{Name, Parameter, ValueKind};
use crate::error::Error;

pub fn read_positional(tool: &Field, parameters: &[Parameter]) -> Vec<String> {
    let names = Names::new(
        parameters
            .iter()
            .map(|parameter| parameter.name.clone())
            .collect(),
        false,
    );
    let is_list = |name: &String| {
        parameters
            .iter()
            .any(|parameter| parameter.name == *name && parameter.kind() == ValueKind::List)
    };
    let mut earlier: Vec<String> = Vec::new();
    tool.list_of("positional", |item| {
        let name = names.parameter(item)?;
        if earlier.contains(&name) {
            item.fail(
                Error::broken(format!("`{name}` is listed twice")).hint("remove one of the two"),
            );
        } else if let Some(list) = earlier.last().filter(|last| is_list(last)) {
            let error = Error::broken(format!(
                "the list `{list}` would leave no word for `{name}`"
            ));
            item.fail(error.hint("put the list last"));
        }
        earlier.push(name.clone());
        Some(name)
    })
}

pub fn read_aliases(tool: &Field) -> Vec<Name> {
    let context = tool.notes().context.clone();
    tool.list_of("aliases", |alias| {
        alias.parse(|written| context.qualified(&Name::parse(written)?))
    })
}
