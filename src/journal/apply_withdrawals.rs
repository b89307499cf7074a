//! Applies withdrawals in both databases. A tree that read a note is stopped; one that quotes it is only withheld.

use super::impact::WithdrawalImpact;
use super::leftovers::Leftovers;
use super::provenance::as_quoted;
use super::withdrawal::{Withdrawal, WithdrawalEffect, WithdrawnContent};
use super::{Journal, JournalSource, Setup};
use crate::domain::{Ending, Run};
use crate::error::{Code, Context, Result};
use crate::sql::Durability;
use crate::store::{Store, Transaction, Withholding};
use crate::workspace::Session;
use crate::{events, pipeline};

const WHY_ERASED: &str = "it was erased with a note or a chat that was forgotten";
const WHY_CANCELLED: &str = "a note or a chat that it had read is now private or gone";

impl Journal {
    /// Mirrors `notes_dir`, and takes back what was made from anything that is now private or gone.
    /// Call it before something old goes to a model or a remote client.
    pub fn refresh(&self, session: &Session) -> Result<()> {
        // Only a storage error counts: a disk that is not mounted has made nothing private.
        if let Err(error) = self.mirror(&Setup::of(&session.workspace)?)
            && error.code == Code::Storage
        {
            return Err(error);
        }
        self.queue_own_events(
            session,
            &events::inherited_causes(&session.workspace.surroundings),
        )?;
        self.apply_withdrawals(session)
    }

    /// What `forget` would erase, and what it would leave. It changes nothing.
    pub fn impact_of_forgetting(
        &self,
        session: &Session,
        source: &JournalSource,
    ) -> Result<(WithdrawalImpact, Leftovers)> {
        let look = |withdrawals: &[Withdrawal]| {
            let withdrawn = self.withdrawn_content(withdrawals)?;
            let all = WithdrawalImpact::find(
                session,
                self,
                &withdrawn,
                WithdrawalEffect::WithholdAndStop,
            )?;
            let erased = WithdrawalImpact::given_quoting_trees(
                session,
                self,
                &withdrawn,
                WithdrawalEffect::Erase,
                all.quoting_trees,
            )?;
            let left = self.leftovers(
                &session.workspace,
                &withdrawn,
                &all.derived,
                &erased.derived,
            )?;
            Ok((erased, left))
        };
        let notes_dir = session.workspace.notes_dir();
        self.remove(source, notes_dir.as_deref(), false, look)
    }

    pub fn forget(&self, session: &Session, source: &JournalSource) -> Result<()> {
        let notes_dir = session.workspace.notes_dir();
        self.remove(source, notes_dir.as_deref(), true, |_| Ok(()))?;
        self.apply_withdrawals(session)
    }

    /// Applies and closes the open withdrawals, the mildest effect first.
    pub(super) fn apply_withdrawals(&self, session: &Session) -> Result<()> {
        let mut open = self.withdrawals()?;
        for effect in [
            WithdrawalEffect::Withhold,
            WithdrawalEffect::WithholdAndStop,
            WithdrawalEffect::Erase,
        ] {
            let these: Vec<Withdrawal> = open
                .extract_if(.., |withdrawal| withdrawal.effect == effect)
                .collect();
            if these.is_empty() {
                continue;
            }
            let withdrawn = self.withdrawn_content(&these)?;
            if effect != WithdrawalEffect::Erase {
                if self.apply_effect(session, &withdrawn, effect)? {
                    self.close_withdrawals(&these, || Ok(()))?;
                }
                continue;
            }
            // What was made from a forgotten text, and is not erased with it, must still become
            // private.
            self.apply_effect(session, &withdrawn, WithdrawalEffect::WithholdAndStop)?;
            if self.apply_effect(session, &withdrawn, WithdrawalEffect::Erase)? {
                return self.close_withdrawals(&these, || {
                    self.erase_ended_trees(session)?;
                    Self::scrub(&session.workspace.state_dir)
                });
            }
        }
        if !session.store.trees_to_erase()?.is_empty() {
            self.erase_ended_trees(session)?;
        }
        Ok(())
    }

    /// Returns whether the withdrawals can be closed. They stay open while a tree that read a
    /// source is still running, as it may write more.
    fn apply_effect(
        &self,
        session: &Session,
        withdrawn: &WithdrawnContent,
        effect: WithdrawalEffect,
    ) -> Result<bool> {
        let store = &session.store;
        let erases = effect == WithdrawalEffect::Erase;
        let mut impact = WithdrawalImpact::find(session, self, withdrawn, effect)?;
        // This comes first, so that a tree which is cancelled below hands nothing on to a `finally`.
        withhold(store, &impact, withdrawn, erases)?;
        // What a tree makes from now on inherits its mark. A second search finds what it made
        // during the first.
        if !impact.quoting_events.is_empty()
            || impact.runs.iter().any(|run| !run.status().is_final())
        {
            impact = WithdrawalImpact::find(session, self, withdrawn, effect)?;
            withhold(store, &impact, withdrawn, erases)?;
        }

        let mut is_over = true;
        for run in &impact.runs {
            if impact.dependents.contains(&run.cid) && !run.status().is_final() {
                let is_at_rest = |tx: &Transaction, _: &Run| tx.is_at_rest(run.cid);
                let ending = Ending::Cancelled(WHY_CANCELLED.into());
                let closed = pipeline::close_tree(session, run.cid, ending, is_at_rest)?;
                is_over &= closed.is_some();
            }
        }

        self.take_back(&impact.derived, &impact.quoting, withdrawn, erases)?;
        for file in &impact.files {
            std::fs::remove_file(file).context(|| format!("cannot remove {}", file.display()))?;
        }
        Ok(is_over)
    }

    /// Erases the texts of the marked trees that have ended. They keep their marks until both
    /// databases have been rewritten, so that a crash only delays the erasure.
    fn erase_ended_trees(&self, session: &Session) -> Result<()> {
        let store = &session.store;
        let trees = store.write(Durability::Full, |tx| {
            let trees = tx.trees_to_erase()?;
            for &cid in &trees {
                tx.erase_texts(cid, WHY_ERASED)?;
            }
            Ok(trees)
        })?;
        if self.erase_cards_of(&trees)? {
            Self::scrub(&session.workspace.state_dir)?;
        }
        store.scrub()?;
        store.note_erased(&trees)
    }
}

/// Marks the affected trees and events in the graph, and drops the events that came from a source.
fn withhold(
    store: &Store,
    impact: &WithdrawalImpact,
    withdrawn: &WithdrawnContent,
    erases: bool,
) -> Result<()> {
    let quoting = Withholding {
        is_barred: false,
        awaits_erasure: erases,
    };
    store.write(Durability::Full, |tx| {
        for run in &impact.runs {
            let is_barred = impact.dependents.contains(&run.cid);
            let withholding = Withholding {
                is_barred,
                ..quoting
            };
            tx.withhold_tree(run.cid, withholding)?;
            // A later `forget` finds the tree by this record, when the text is no longer there to
            // be compared.
            if impact.quoting_trees.contains(&run.cid)
                && let Some(source) = withdrawn.only_source()
            {
                tx.add_sources(run.cid, &[as_quoted(source)])?;
            }
        }
        for event in &impact.own_events {
            tx.drop_waiting_event(event)?;
        }
        for event in &impact.quoting_events {
            tx.withhold_waiting_event(event, quoting)?;
        }
        tx.remove_marks_without_runs()
    })
}
