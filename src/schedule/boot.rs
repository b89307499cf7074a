//! Gives each `@reboot` trigger one slot in each boot of the machine.

use crate::clock::Timestamp;
use crate::error::{Context, Result};
use crate::sql::Durability;
use crate::store::{Slot, SlotState, Store};

/// The kernel's name for this boot.
#[cfg(target_os = "linux")]
pub fn id() -> Result<String> {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .context(|| "cannot tell one boot from another".into())?;
    Ok(id.trim().to_owned())
}

#[cfg(not(target_os = "linux"))]
pub fn id() -> Result<String> {
    let output = crate::process::helper("/usr/sbin/sysctl")
        .args(["-n", "kern.bootsessionuuid"])
        .output()
        .context(|| "cannot tell one boot from another".into())?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Queues a slot for each `@reboot` trigger that has had none in this boot. The slot's time is when a scheduler first
/// sees the trigger in this boot, so it is never late.
pub fn queue_due(store: &Store, now: Timestamp) -> Result<()> {
    let mut triggers = store.triggers_at_boot()?;
    if triggers.is_empty() {
        return Ok(());
    }
    let boot = id()?;
    triggers.retain(|(_, last)| last.as_ref() != Some(&boot));
    for (trigger_name, _) in triggers {
        let slot = Slot {
            trigger_name,
            scheduled_for: now,
            through: now,
            count: 1,
            state: SlotState::Waiting,
            is_catch_up: false,
            run_id: None,
            reason: None,
            owner: store.keeper()?,
        };
        store.write(Durability::Full, |tx| {
            if tx.note_boot(&slot.trigger_name, &boot)? && tx.add_slot(&slot)? {
                tx.enqueue_slot(&slot)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
