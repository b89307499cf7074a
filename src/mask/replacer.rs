//! Replaces any of several texts in a stream of bytes. Where two start at the same place, the longer wins.

use memchr::memmem;

#[derive(Debug, Default)]
pub struct Replacer {
    /// What to look for and what to put there, longest first.
    pairs: Vec<(String, String)>,
}

impl Replacer {
    pub fn new(mut pairs: Vec<(String, String)>) -> Self {
        pairs.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.cmp(b)));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Self { pairs }
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Returns `text` with its matches replaced, or `None` if it has none.
    pub fn replaced(&self, text: &str) -> Option<String> {
        if !self
            .pairs
            .iter()
            .any(|(sought, _)| text.contains(sought.as_str()))
        {
            return None;
        }
        let mut out = Vec::with_capacity(text.len());
        self.replace(text.as_bytes(), true, &mut out);
        Some(String::from_utf8(out).unwrap_or_default())
    }

    /// Appends `bytes` to `out` with the matches replaced. Unless `is_end`, holds back and returns a tail that may be the
    /// start of a match.
    pub fn replace<'b>(&self, bytes: &'b [u8], is_end: bool, out: &mut Vec<u8>) -> &'b [u8] {
        let hold_start = |from: usize| {
            if is_end {
                bytes.len()
            } else {
                self.partial_match_start(bytes, from)
            }
        };
        let find = |(sought, _): &(String, String), from: usize| {
            memmem::find(&bytes[from..], sought.as_bytes()).map_or(usize::MAX, |at| from + at)
        };
        // Where each pair next matches.
        let mut next: Vec<usize> = self.pairs.iter().map(|pair| find(pair, 0)).collect();
        let mut done = 0;
        let mut hold_from = hold_start(0);

        // Of two matches that start at the same place, the lower index is the longer text.
        while let Some((start, index)) = next.iter().copied().zip(0..).min() {
            if start >= hold_from {
                break;
            }
            let (sought, replacement): &(String, String) = &self.pairs[index];
            out.extend_from_slice(&bytes[done..start]);
            out.extend_from_slice(replacement.as_bytes());
            done = start + sought.len();
            if done > hold_from {
                hold_from = hold_start(done);
            }
            for (at, pair) in next.iter_mut().zip(&self.pairs) {
                if *at < done {
                    *at = find(pair, done);
                }
            }
        }
        out.extend_from_slice(&bytes[done..hold_from]);
        &bytes[hold_from..]
    }

    /// Returns the first offset, from `from` on, at which the rest of `bytes` is the start of a sought text. That is the
    /// length of `bytes` if there is none.
    fn partial_match_start(&self, bytes: &[u8], from: usize) -> usize {
        let longest = self.pairs.first().map_or(0, |(sought, _)| sought.len());
        let is_start = |at: &usize| {
            let tail = &bytes[*at..];
            self.pairs
                .iter()
                .any(|(sought, _)| sought.len() > tail.len() && sought.as_bytes().starts_with(tail))
        };
        let earliest = from.max(bytes.len().saturating_sub(longest));
        (earliest..bytes.len())
            .find(is_start)
            .unwrap_or(bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_gives_the_same_however_it_is_split() {
        let replacer = Replacer::new(vec![
            ("abab".into(), "[short]".into()),
            ("ababcd e".into(), "[long]".into()),
        ]);
        let text = "x ababab ababcd e ababcd aba";
        let expected = "x [short]ab [long] [short]cd aba";
        assert_eq!(replacer.replaced(text).unwrap(), expected);
        for size in 1..text.len() {
            let mut held = Vec::new();
            let mut out = Vec::new();
            for piece in text.as_bytes().chunks(size) {
                held.extend_from_slice(piece);
                held = replacer.replace(&held, false, &mut out).to_vec();
            }
            replacer.replace(&held, true, &mut out);
            assert_eq!(
                String::from_utf8(out).unwrap(),
                expected,
                "pieces of {size}"
            );
        }
    }
}
