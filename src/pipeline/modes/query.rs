//! `mode: query`: runs SQL on the journal or on the user's own database.

use std::path::PathBuf;

use serde_json::Value;

use crate::domain::{Object, QueryAction, Returns, Sql, Template, sql_text};
use crate::error::{Error, Result};
use crate::pipeline::gate::Permit;
use crate::pipeline::journal;
use crate::sql::{self, ExpectedRows, SqlCaller, SqlOutcome, SqlScript};

/// The part of a `SqlScript` that the permit does not decide.
pub struct Statements<'a> {
    pub sql: &'a str,
    pub parameters: &'a Object,
    pub may_write: bool,
    pub expected_rows: Option<ExpectedRows<'a>>,
}

pub fn execute(permit: &Permit, action: &QueryAction) -> Result<Value> {
    let may_write = !permit.tool().risk.only_reads();
    let no_values = Object::new();
    let (sql, parameters) = match &action.sql {
        Sql::Written { query } => (query.as_str(), permit.input()),
        Sql::Given {
            query_from,
            values_from,
        } => {
            let values = values_from
                .as_ref()
                .and_then(|name| permit.input().get(name)?.as_object());
            let values = values.unwrap_or(&no_values);
            (given_sql(permit.input(), query_from, values)?, values)
        }
    };
    let outcome = run_sql(
        permit,
        action.database.as_ref(),
        Statements {
            sql,
            parameters,
            may_write,
            expected_rows: None,
        },
    )?;
    let mut rows = outcome.rows.into_iter();
    Ok(match action.returns {
        Returns::Changes => {
            serde_json::json!({"changes": outcome.changes, "rows": Vec::from_iter(rows)})
        }
        Returns::Rows => rows.map(Value::Object).collect(),
        Returns::Row => rows.next().into(),
        Returns::Value => rows.next().and_then(|row| row.into_values().next()).into(),
    })
}

/// The SQL that the input gives in `parameter`. `validate` never saw it, so a misspelt `:name` is caught here rather
/// than bound as NULL.
fn given_sql<'a>(input: &'a Object, parameter: &str, values: &Object) -> Result<&'a str> {
    let Some(sql) = input.get(parameter).and_then(Value::as_str) else {
        return Err(Error::invalid_input(format!(
            "`{parameter}` must hold the SQL, as text"
        )));
    };
    match sql_text::parameters(sql)
        .into_iter()
        .find(|(name, _)| !values.contains_key(name))
    {
        Some((name, _)) => Err(Error::invalid_input(format!(
            "no value was given for `:{name}`"
        ))),
        None => Ok(sql),
    }
}

/// Runs SQL on the journal or the user's own file, within the tool's sandbox, and notes any card that it writes.
pub fn run_sql(
    permit: &Permit,
    database: Option<&Template>,
    statements: Statements,
) -> Result<SqlOutcome> {
    let Statements {
        sql,
        parameters,
        may_write,
        expected_rows,
    } = statements;
    let tree = permit.tree();
    let origin = permit.origin();
    let root_tool = tree.catalog.root.name.clone();
    let caller = SqlCaller {
        root_tool,
        today: origin.time.today,
        zone: origin.time.zone,
        event_depth: origin.causes.depth,
    };
    let script = SqlScript {
        sql,
        parameters,
        may_write,
        expected_rows,
        stop: permit.stop(),
        caller,
    };

    let outcome = match database {
        Some(path) => sql::run_on_file(
            &users_database(permit, path, script.writes())?,
            &script,
            permit.workspace().surroundings.clock,
        )?,
        None if permit.lineage().is_kept_from_journal => {
            return Err(Error::denied("a sandboxed tool cannot open the journal")
                .hint("give it a `database` that its sandbox can reach"));
        }
        None => journal::query(permit, &script)?,
    };
    if let Some(card_id) = &outcome.card_id {
        permit.update(|run| run.card_id = Some(card_id.clone()));
    }
    Ok(outcome)
}

fn users_database(permit: &Permit, written: &Template, writes: bool) -> Result<PathBuf> {
    let path = permit.workspace().path_for(
        permit.tool(),
        &written
            .render(permit.variables())
            .map_err(|error| error.within("database"))?,
    );
    if permit.workspace().is_own_state(&path) {
        return Err(Error::denied(format!(
            "{} is one of tools' own databases, which a query cannot open",
            path.display()
        ))
        .hint("leave out `database` to use the journal; `tools history --json` gives the runs"));
    }
    match permit.sandbox() {
        Some(plan) if writes => plan.check_write(&path)?,
        Some(plan) => plan.check_read(&path)?,
        None => {}
    }
    Ok(path)
}
