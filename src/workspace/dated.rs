//! Whether a trigger's input names its slot's date. Such a trigger is *dated*: it does different work each day.

use chrono::NaiveDate;
use serde::Serialize;
use serde_json::Value;

use super::{Session, WhenBroken};
use crate::domain::{CatchUp, Object, Timing, Trigger, ValueKind, Variables, date};
use crate::limits;

/// The parameters of a trigger's tool that count from its slot, each with a text such as `yesterday`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct RelativeDates(Vec<(String, String)>);

impl RelativeDates {
    pub fn is_dated(&self) -> bool {
        !self.0.is_empty()
    }

    /// The values of those parameters for a slot on `day`. They identify the work that the slot stands for.
    pub fn dates_on(&self, day: NaiveDate) -> Object {
        let mut dates = Object::new();
        for (parameter, text) in &self.0 {
            if let Ok(date) = date::parse(text, day) {
                dates.insert(parameter.clone(), date.to_string().into());
            }
        }
        dates
    }

    /// The inverse of `dates_on`: the day whose slots would give a run this input.
    pub fn day_of_input(&self, input: &Object) -> Option<NaiveDate> {
        let (parameter, text) = self.0.first()?;
        let given: NaiveDate = input.get(parameter)?.as_str()?.parse().ok()?;
        let offset = date::parse(text, given).ok()? - given;
        let day = given.checked_sub_signed(offset)?;
        let dates = self.dates_on(day);
        let is_same = dates
            .iter()
            .all(|(name, date)| input.get(name) == Some(date));
        is_same.then_some(day)
    }

    /// The trigger's own `catch_up`, or the default, which depends on whether it is dated.
    pub fn catch_up(&self, timing: &Timing) -> CatchUp {
        match timing.catch_up {
            Some(chosen) => chosen,
            None if self.is_dated() => CatchUp::Within(limits::DATED_CATCH_UP),
            None => CatchUp::Latest,
        }
    }
}

impl Session {
    /// Finds the date parameters of the trigger's tool whose values, given or default, are relative.
    pub fn relative_dates(&self, trigger: &Trigger) -> RelativeDates {
        if trigger.is_for_events() || trigger.is_check_in() {
            return RelativeDates::default();
        }
        let vars = self.workspace.plain_vars(trigger.inclusion.as_ref());
        let variables = Variables::default().with("vars", &vars);
        let mut given = match trigger.scope.evaluate_object(&variables) {
            Ok(scope) => scope,
            Err(_) => trigger
                .scope
                .source()
                .as_object()
                .cloned()
                .unwrap_or_default(),
        };

        if let Ok(tool) = self.tool(&trigger.invokes, WhenBroken::UseLastGood) {
            let scope = std::mem::take(&mut given);
            for parameter in tool.definition.parameters() {
                let value = scope.get(&parameter.name).filter(|value| !value.is_null());
                if parameter.kind() == ValueKind::Date
                    && let Some(value) = value.or(parameter.default())
                {
                    given.insert(parameter.name.clone(), value.clone());
                }
            }
        } else {
            // While the tool is missing, any relative date in the scope counts, and so do the defaults that it last had.
            for (parameter, text) in self
                .store
                .last_relative_dates(&trigger.name)
                .unwrap_or_default()
            {
                given.entry(parameter).or_insert(text.into());
            }
        }
        let mut relative = Vec::new();
        for (parameter, value) in given {
            if let Value::String(text) = value
                && date::is_relative(&text)
            {
                relative.push((parameter, text));
            }
        }
        RelativeDates(relative)
    }
}
