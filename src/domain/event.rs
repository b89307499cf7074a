//! Something that happened, and the chain of events and triggers that led to it.

use serde::{Deserialize, Serialize};

use super::{Name, Object, RunId};
use crate::clock::Timestamp;

#[derive(Debug, Clone)]
pub struct Event {
    /// The id of this one occurrence.
    pub key: String,
    pub name: String,
    pub payload: Object,
    /// The headers of the request that brought the event, with their names in lower case.
    pub headers: Object,
    /// The trigger to whose webhook the event was sent. No other trigger hears it.
    pub hook: Option<Name>,
    /// The sender's id for the event, which stays the same when it is delivered again.
    pub delivery_id: Option<String>,
    pub created_at: Timestamp,
    pub causes: Causes,
}

/// The chain of events and triggers that led to an event or a run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Causes {
    /// How many events led here. It can exceed the number of links, which the journal does not keep.
    #[serde(rename = "event_depth")]
    pub depth: u32,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
}

/// One event, and the trigger through which the chain went on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Link {
    pub event_key: String,
    pub heard_by: Vec<Name>,
    pub trigger: Name,
}

impl Event {
    pub fn new(name: &str, payload: Object, causes: Causes, created_at: Timestamp) -> Self {
        let key = RunId::generate().to_string();
        Self {
            key,
            name: name.to_owned(),
            payload,
            headers: Object::new(),
            hook: None,
            delivery_id: None,
            created_at,
            causes,
        }
    }

    /// The causes of the run that this event starts through `trigger`.
    pub fn leading_to(&self, trigger: &Name, heard_by: &[Name]) -> Causes {
        let link = Link {
            event_key: self.key.clone(),
            heard_by: heard_by.to_vec(),
            trigger: trigger.clone(),
        };
        let links = self.causes.links.iter().cloned().chain([link]).collect();
        Causes {
            depth: self.causes.depth.saturating_add(1),
            links,
        }
    }
}

impl Causes {
    /// If the chain has looped, the key of the first earlier event that the chain's last trigger also heard.
    pub fn start_of_loop(&self) -> Option<&str> {
        let (last, earlier) = self.links.split_last()?;
        earlier
            .iter()
            .find(|link| link.heard_by.contains(&last.trigger))
            .map(|link| link.event_key.as_str())
    }
}
