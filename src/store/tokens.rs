//! Scoped tokens for `tools serve`. Only a digest of each secret is kept.

use rusqlite::{Row, params};

use super::Store;
use super::columns::{Json, SqlTime, json, optional_json};
use crate::domain::{Name, RemoteCaller, ScopedToken};
use crate::error::Result;
use crate::sql::Durability;
use crate::text;

fn read(row: &Row) -> rusqlite::Result<ScopedToken> {
    Ok(ScopedToken {
        name: row.get("name")?,
        id: row.get("id")?,
        scopes: json(row, "scopes")?,
        only: json(row, "only")?,
        max_risk: optional_json(row, "max_risk")?,
        created_at: row.get("created_at")?,
    })
}

impl Store {
    /// Adds a token. Returns false if its name is taken.
    pub fn add_token(&self, token: &ScopedToken, secret: &str) -> Result<bool> {
        let ScopedToken {
            name,
            id,
            scopes,
            only,
            max_risk,
            created_at,
        } = token;
        self.write(Durability::Full, |tx| {
            let added = tx.count_changes(
                "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO NOTHING",
                params![
                    name,
                    id,
                    text::digest(secret),
                    Json(scopes),
                    Json(only),
                    max_risk.map(Json),
                    SqlTime(*created_at)
                ],
            )?;
            Ok(added > 0)
        })
    }

    pub fn tokens(&self) -> Result<Vec<ScopedToken>> {
        self.all("SELECT * FROM tokens ORDER BY name", [], read)
    }

    pub fn token_with(&self, secret: &str) -> Result<Option<ScopedToken>> {
        self.first(
            "SELECT * FROM tokens WHERE digest = ?",
            [text::digest(secret)],
            read,
        )
    }

    /// Removes a token. Returns false if there is none of that name.
    pub fn remove_token(&self, name: &Name) -> Result<bool> {
        self.write(Durability::Full, |tx| {
            Ok(tx.count_changes("DELETE FROM tokens WHERE name = ?", [name])? > 0)
        })
    }

    /// Whether any call in a tree of this caller's has needed approval.
    pub fn has_parked(&self, caller: &RemoteCaller) -> Result<bool> {
        let sql = "SELECT 1 FROM approvals CROSS JOIN runs USING (run_id) WHERE caller = ? LIMIT 1";
        self.has_row(sql, [Json(caller)])
    }
}
