//! Carries a chain of causes through a command that calls `tools` again, so that its limits still hold.

use crate::domain::Causes;
use crate::limits;
use crate::surroundings::Surroundings;

const DEPTH_VARIABLE: &str = "TOOLS_EVENT_DEPTH";
const LINKS_VARIABLE: &str = "TOOLS_EVENT_LINKS";

/// The causes of the run whose command started this process, if one did.
pub fn inherited_causes(surroundings: &Surroundings) -> Causes {
    let depth = surroundings.variable(DEPTH_VARIABLE);
    let Some(depth) = depth.and_then(|depth| depth.parse().ok()) else {
        return Causes::default();
    };
    let links = surroundings
        .variable(LINKS_VARIABLE)
        .and_then(|links| serde_json::from_str(links).ok());
    Causes {
        depth,
        links: links.unwrap_or_default(),
    }
}

/// The variables from which `inherited_causes` reads `causes` back. Links that are too long for a variable are left
/// out.
pub fn variables_for_causes(causes: &Causes) -> Vec<(String, Option<String>)> {
    if causes.depth == 0 {
        return Vec::new();
    }
    let links = serde_json::to_string(&causes.links)
        .ok()
        .filter(|links| links.len() <= limits::ENVIRONMENT_VALUE_BYTES);
    vec![
        (DEPTH_VARIABLE.into(), Some(causes.depth.to_string())),
        (LINKS_VARIABLE.into(), links),
    ]
}
