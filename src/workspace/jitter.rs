//! How long after its slot a trigger with `jitter` starts.

use std::sync::LazyLock;

use chrono::TimeDelta;
use sha2::{Digest, Sha256};

use crate::domain::Trigger;

/// Identifies this machine. It is the same for every process, and after a reboot.
static MACHINE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut identity = std::fs::read("/etc/machine-id").unwrap_or_default();
    // Machines that are made from one image may share that id.
    let host = nix::unistd::gethostname().unwrap_or_default();
    identity.extend(host.as_encoded_bytes());
    identity
});

/// The fixed delay of this trigger on this machine: whole seconds, and less than its `jitter`.
pub fn delay_of(trigger: &Trigger) -> TimeDelta {
    let Some(jitter) = trigger.timing().and_then(|timing| timing.jitter) else {
        return TimeDelta::zero();
    };
    let digest = Sha256::new()
        .chain_update(&*MACHINE)
        .chain_update(trigger.name.as_str())
        .finalize();
    let number = u64::from_be_bytes(std::array::from_fn(|index| digest[index]));
    let seconds = number % jitter.duration().as_secs().max(1);
    TimeDelta::seconds(seconds.cast_signed())
}
