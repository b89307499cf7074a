//! Tool names as model APIs and MCP clients need them: `^[a-zA-Z0-9_-]{1,64}$`.

use sha2::{Digest, Sha256};

use super::Name;

pub const WIRE_NAME_LENGTH: usize = 64;
const DIGEST_BYTES: usize = 6;

impl Name {
    /// `docs.create` becomes `docs__create`. A name has no underscore of its own, so no two names collide;
    /// one that is too long ends in a digest of the whole.
    pub fn to_wire(&self) -> String {
        let mut wire = self.as_str().replace('.', "__");
        if wire.len() > WIRE_NAME_LENGTH {
            wire.truncate(WIRE_NAME_LENGTH - 2 * DIGEST_BYTES - 1);
            wire.push('_');
            let digest = Sha256::digest(self.as_str());
            wire += &hex::encode(&digest[..DIGEST_BYTES]);
        }
        wire
    }

    /// The name that `wire` stands for, whether or not it was offered. `offered` is needed to undo a digest.
    /// The ordinary spellings are taken too: models write `write_card` for `write-card`.
    pub fn from_wire<'a>(wire: &str, offered: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        if wire.len() == WIRE_NAME_LENGTH
            && let Some(name) = offered.into_iter().find(|name| name.to_wire() == wire)
        {
            return Some(name.clone());
        }
        Self::parse(&wire.replace("__", ".")).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn names_are_legal_distinct_and_reversible() {
        let long = "a".repeat(69);
        let texts = [
            "docs.create",
            "docs-create",
            "a.b-c",
            "a-b.c",
            &format!("{long}x"),
            &format!("{long}y"),
        ];
        let dotted = ["a.".repeat(30) + "b", "a".repeat(64)];
        let names: Vec<Name> = texts
            .into_iter()
            .chain(dotted.iter().map(String::as_str))
            .map(|text| text.parse().unwrap())
            .collect();
        let wires: BTreeSet<String> = names.iter().map(Name::to_wire).collect();
        assert_eq!(wires.len(), names.len());
        for name in &names {
            let wire = name.to_wire();
            assert!(
                wire.len() <= 64
                    && wire
                        .bytes()
                        .all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
            );
            assert_eq!(Name::from_wire(&wire, &names).as_ref(), Some(name));
        }
        assert_eq!(
            Name::from_wire("docs_create", &names).unwrap().as_str(),
            "docs-create"
        );
        assert_eq!(Name::from_wire("Rm -rf", &names), None);
    }
}
