//! Requests for the approval of calls, and the decisions on them.

use nix::unistd::{User, geteuid};
use rusqlite::{Row, params};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::columns::{Json, SqlTime, json, text_columns};
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Approval, RunId, Status, digest, words};
use crate::error::Result;
use crate::text;

words! {
    pub enum ApprovalVerdict {
        Approved = "approved",
        Denied = "denied",
        Expired = "expired",
        Cancelled = "cancelled",
    }
}

text_columns!(ApprovalVerdict);

/// Who decided what, when and how.
#[derive(Debug, Clone, Serialize)]
pub struct Decision {
    pub verdict: ApprovalVerdict,
    pub by: String,
    pub at: Timestamp,
    pub via: String,
    /// Why the call was denied, for the model and the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Decision {
    /// A decision by this process's user.
    pub fn by_user(verdict: ApprovalVerdict, via: &str, at: Timestamp) -> Self {
        let by = match User::from_uid(geteuid()) {
            Ok(Some(user)) => user.name,
            _ => format!("uid {}", geteuid()),
        };
        Self {
            verdict,
            by,
            at,
            via: via.to_owned(),
            reason: None,
        }
    }

    /// The decision as a phrase, such as `denied by ada: not that one`.
    pub fn in_words(&self) -> String {
        let reason = self
            .reason
            .as_ref()
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        format!("{} by {}{reason}", self.verdict, self.by)
    }
}

/// One request to approve one call.
#[derive(Debug, Clone)]
pub struct ApprovalRecord {
    pub run_id: RunId,
    pub policy: Approval,
    /// The digest of the preview and of every definition that the call can reach.
    pub digest: String,
    /// The digest of those definitions alone.
    pub definitions: String,
    pub requested_at: Timestamp,
    pub expires_at: Timestamp,
    /// The input and what would run, as they were shown.
    pub preview: Value,
    pub decision: Option<Decision>,
}

impl ApprovalRecord {
    /// Whether a decision on one of the two requests holds for the other.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.definitions == other.definitions
            && digest::set_fields(&self.preview) == digest::set_fields(&other.preview)
    }

    /// The digest that an approver quotes. It covers the run's id too, since two items of a list
    /// can be alike.
    pub fn public_digest(&self) -> String {
        text::digest(&format!("{} {}", self.run_id, self.digest))
    }
}

impl Serialize for ApprovalRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "run_id": self.run_id, "policy": self.policy, "digest": self.public_digest(),
            "requested_at": self.requested_at, "expires_at": self.expires_at, "preview": self.preview,
            "decision": self.decision,
        })
        .serialize(serializer)
    }
}

fn read(row: &Row) -> rusqlite::Result<ApprovalRecord> {
    let decision = |verdict| -> rusqlite::Result<Decision> {
        Ok(Decision {
            verdict,
            by: row.get("decided_by")?,
            at: row.get("decided_at")?,
            via: row.get("decided_via")?,
            reason: row.get("reason")?,
        })
    };
    Ok(ApprovalRecord {
        run_id: row.get("run_id")?,
        policy: row.get("policy")?,
        digest: row.get("digest")?,
        definitions: row.get("definitions")?,
        requested_at: row.get("requested_at")?,
        expires_at: row.get("expires_at")?,
        preview: json(row, "preview")?,
        decision: match row.get("decision")? {
            Some(verdict) => Some(decision(verdict)?),
            None => None,
        },
    })
}

impl Store {
    /// A run's requests, oldest first: the last is the one in force.
    pub fn approvals_of(&self, run_id: RunId) -> Result<Vec<ApprovalRecord>> {
        self.all(
            "SELECT * FROM approvals WHERE run_id = ? ORDER BY number",
            [run_id],
            read,
        )
    }

    /// The undecided requests of parked calls, oldest first.
    pub fn waiting_approvals(&self) -> Result<Vec<ApprovalRecord>> {
        let sql = "SELECT a.* FROM runs r CROSS JOIN approvals a USING (run_id)
                   WHERE r.status <> 'completed' AND r.status = 'awaiting_approval' AND a.decision IS NULL
                   ORDER BY r.seq";
        self.all(sql, [], read)
    }

    /// The undecided requests of the parked calls of one tree, oldest first.
    pub fn waiting_approvals_in(&self, cid: RunId) -> Result<Vec<ApprovalRecord>> {
        let sql = "SELECT a.* FROM runs r CROSS JOIN approvals a USING (run_id)
                   WHERE (r.run_id = ?1 OR (r.cid = ?1 AND r.parent_run_id IS NOT NULL))
                     AND +r.status = 'awaiting_approval' AND a.decision IS NULL ORDER BY r.seq";
        self.all(sql, [cid], read)
    }

    /// When a parked tree will end unless somebody decides.
    pub fn first_expiry_in(&self, cid: RunId) -> Result<Option<Timestamp>> {
        if self.status_of(cid)? != Some(Status::AwaitingApproval) {
            return Ok(None);
        }
        let waiting = self.waiting_approvals_in(cid)?;
        Ok(waiting.iter().map(|request| request.expires_at).min())
    }

    /// The runs whose requests nobody decided in time.
    pub fn expired_approvals(&self, now: Timestamp) -> Result<Vec<RunId>> {
        let sql = "SELECT run_id FROM approvals WHERE decision IS NULL AND expires_at <= ? ORDER BY expires_at";
        self.all(sql, [SqlTime(now)], |row| row.get(0))
    }
}

impl Transaction<'_> {
    /// Adds a request, which replaces the run's earlier ones as the one in force. Decide those first.
    pub fn add_approval(&self, record: &ApprovalRecord) -> Result<()> {
        self.execute(
            "INSERT INTO approvals (run_id, number, policy, digest, requested_at, expires_at, preview, definitions)
             VALUES (?1, (SELECT count(*) + 1 FROM approvals WHERE run_id = ?1), ?2, ?3, ?4, ?5, ?6, ?7)",
            params![
                record.run_id,
                record.policy,
                record.digest,
                SqlTime(record.requested_at),
                SqlTime(record.expires_at),
                Json(&record.preview), record.definitions
            ],
        )?;
        if let Some(decision) = &record.decision {
            self.decide(record.run_id, decision)?;
        }
        Ok(())
    }

    /// Decides the request in force. Returns false if it has been decided already.
    pub fn decide(&self, run_id: RunId, decision: &Decision) -> Result<bool> {
        let changed = self.count_changes(
            "UPDATE approvals SET decision = ?2, decided_by = ?3, decided_at = ?4, decided_via = ?5, reason = ?6
             WHERE run_id = ?1 AND decision IS NULL",
            params![run_id, decision.verdict, decision.by, SqlTime(decision.at), decision.via, decision.reason],
        )?;
        Ok(changed > 0)
    }

    /// Takes back the approval of a call that did not start on it. The record keeps who gave it.
    pub fn void_approval(&self, run_id: RunId) -> Result<()> {
        let sql =
            "UPDATE approvals SET decision = 'cancelled', decided_via = decided_via || ', without effect'
                   WHERE run_id = ? AND decision = 'approved'";
        self.execute(sql, [run_id])
    }
}
