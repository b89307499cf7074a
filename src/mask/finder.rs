//! Finds any of several texts in bytes, the longest where they overlap, and puts others in their place.

use memchr::memmem;

#[derive(Debug, Default)]
pub struct Finder {
    /// What to look for and what to put there, longest first.
    pairs: Vec<(String, String)>,
}

impl Finder {
    pub fn new(mut pairs: Vec<(String, String)>) -> Self {
        pairs.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.cmp(b)));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Self { pairs }
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// `None` when there is nothing to replace.
    pub fn replaced(&self, text: &str) -> Option<String> {
        self.pairs
            .iter()
            .find(|(sought, _)| text.contains(sought.as_str()))?;
        let mut out = Vec::with_capacity(text.len());
        self.replace(text.as_bytes(), true, &mut out);
        Some(String::from_utf8(out).unwrap_or_default())
    }

    /// Appends the result to `out`. Unless `is_end`, gives back a tail that may be the start of a match.
    pub fn replace<'b>(&self, bytes: &'b [u8], is_end: bool, out: &mut Vec<u8>) -> &'b [u8] {
        let unfinished = |from: usize| {
            let longest = self
                .pairs
                .first()
                .filter(|_| !is_end)
                .map_or(0, |(sought, _)| sought.len());
            let is_start = |at: &usize| {
                let tail = &bytes[*at..];
                self.pairs.iter().any(|(sought, _)| {
                    sought.len() > tail.len() && sought.as_bytes().starts_with(tail)
                })
            };
            (from.max(bytes.len().saturating_sub(longest))..bytes.len())
                .find(is_start)
                .unwrap_or(bytes.len())
        };
        let find = |(sought, _): &(String, String), from: usize| {
            memmem::find(&bytes[from..], sought.as_bytes()).map_or(usize::MAX, |at| from + at)
        };
        let mut next: Vec<usize> = self.pairs.iter().map(|pair| find(pair, 0)).collect();
        let (mut done, mut hold_from) = (0, unfinished(0));
        while let Some((start, index)) = next
            .iter()
            .copied()
            .zip(0..)
            .min()
            .filter(|(at, _)| *at < hold_from)
        {
            let (sought, replacement): &(String, String) = &self.pairs[index];
            out.extend_from_slice(&bytes[done..start]);
            out.extend_from_slice(replacement.as_bytes());
            done = start + sought.len();
            if done > hold_from {
                hold_from = unfinished(done);
            }
            for (at, pair) in next
                .iter_mut()
                .zip(&self.pairs)
                .filter(|(at, _)| **at < done)
            {
                *at = find(pair, done);
            }
        }
        out.extend_from_slice(&bytes[done..hold_from]);
        &bytes[hold_from..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_gives_the_same_however_it_is_split() {
        let finder = Finder::new(vec![
            ("abab".into(), "[short]".into()),
            ("ababcd e".into(), "[long]".into()),
        ]);
        let (text, expected) = (
            "x ababab ababcd e ababcd aba",
            "x [short]ab [long] [short]cd aba",
        );
        assert_eq!(finder.replaced(text).unwrap(), expected);
        for size in 1..text.len() {
            let (mut held, mut out) = (Vec::new(), Vec::new());
            for piece in text.as_bytes().chunks(size) {
                held.extend_from_slice(piece);
                held = finder.replace(&held, false, &mut out).to_vec();
            }
            finder.replace(&held, true, &mut out);
            assert_eq!(
                String::from_utf8(out).unwrap(),
                expected,
                "pieces of {size}"
            );
        }
    }
}
