//! How the domain's types are written to columns and read back.

use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::clock::{self, Timestamp};
use crate::domain::{Approval, CallKey, Kind, Name, Object, RunId, Sealed, SkipReason, Status};
use crate::error::Error;

/// Stores a type as its `Display` text, and reads it back with `FromStr`.
macro_rules! text_columns {
    ($($type:ty),+) => {$(
        impl rusqlite::ToSql for $type {
            fn to_sql(&self, target: rusqlite::types::Assign) -> rusqlite::Result<()> {
                rusqlite::ToSql::into_sql(self.to_string(), target)
            }
        }

        impl rusqlite::types::FromSql for $type {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                value.as_str()?.parse().map_err(rusqlite::types::FromSqlError::other)
            }
        }
    )+};
}
pub(super) use text_columns;

text_columns!(Approval, CallKey, Kind, Name, RunId, SkipReason, Status);

impl ToSql for Sealed {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(target)
    }
}

impl FromSql for Sealed {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        String::column_result(value).map(Self)
    }
}

/// A value that is stored as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .into_sql(target)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}

pub fn json<T: DeserializeOwned>(
    row: &rusqlite::Row,
    column: impl rusqlite::RowIndex,
) -> rusqlite::Result<T> {
    row.get(column).map(|Json(value)| value)
}

/// Reads a run's input, which can be large enough for its layout in memory to matter.
pub fn input(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Object> {
    let parsed = crate::domain::json::parse(row.get_ref(column)?.as_str()?, |cause| {
        Error::storage(cause.to_string())
    });
    match parsed.map_err(FromSqlError::other)? {
        serde_json::Value::Object(input) => Ok(input),
        _ => Err(FromSqlError::InvalidType.into()),
    }
}

pub fn optional_json<T: DeserializeOwned>(
    row: &rusqlite::Row,
    column: impl rusqlite::RowIndex,
) -> rusqlite::Result<Option<T>> {
    Ok(row
        .get::<_, Option<Json<T>>>(column)?
        .map(|Json(value)| value))
}

/// Binds a time in our fixed-width form. rusqlite reads that back as a `Timestamp`.
pub struct SqlTime(pub Timestamp);

impl ToSql for SqlTime {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        clock::format_timestamp(self.0).into_sql(target)
    }
}
