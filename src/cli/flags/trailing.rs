//! Parses the words that follow a name, as in `tools run TOOL …`, `tools talk AGENT …` and `tools emit EVENT …`.
//!
//! Those words mix the command's own flags with flags that clap cannot know: a tool's parameters, or a payload's keys.
//! The caller goes through the words and takes what it knows. The command's own flags are set aside for clap.

use std::cell::OnceCell;
use std::iter::Peekable;
use std::slice;

/// The flags that a command itself accepts after the name.
pub struct OwnFlags {
    define: fn() -> clap::Command,
    /// Built on first use, because most lines have no such flag and a short run would feel the cost.
    command: OnceCell<clap::Command>,
}

impl OwnFlags {
    pub fn new(define: fn() -> clap::Command) -> Self {
        Self {
            define,
            command: OnceCell::new(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &clap::Arg> {
        self.command.get_or_init(self.define).get_arguments()
    }

    /// Each `--long` and `-s` form of every flag.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        self.all().flat_map(spellings_of)
    }

    pub fn find(&self, word: &str) -> Option<&clap::Arg> {
        if !word.starts_with('-') {
            return None;
        }
        self.all()
            .find(|flag| spellings_of(flag).any(|spelling| spelling == word))
    }

    /// Whether `word` is one of these flags, and the next word would be its value.
    pub fn takes_value(&self, word: &str) -> bool {
        self.find(word)
            .is_some_and(|flag| flag.get_action().takes_values())
    }
}

fn spellings_of(flag: &clap::Arg) -> impl Iterator<Item = String> {
    let long = flag.get_long().map(|long| format!("--{long}"));
    let short = flag.get_short().map(|short| format!("-{short}"));
    long.into_iter().chain(short)
}

#[derive(Clone, Copy)]
pub struct TrailingWord<'a> {
    pub text: &'a str,
    /// The text before the first `=`, or all of it.
    pub flag: &'a str,
    /// The text after the first `=`.
    pub attached: Option<&'a str>,
}

pub struct TrailingParser<'a> {
    words: Peekable<slice::Iter<'a, String>>,
    pub own_flags: OwnFlags,
    /// The command's own flags so far, with their values.
    own_words: Vec<&'a str>,
}

impl<'a> TrailingParser<'a> {
    pub fn new(words: &'a [String], own_flags: OwnFlags) -> Self {
        Self {
            words: words.iter().peekable(),
            own_flags,
            own_words: Vec::new(),
        }
    }

    pub fn next_word(&mut self) -> Option<TrailingWord<'a>> {
        let text = self.words.next()?.as_str();
        let (flag, attached) = match text.split_once('=') {
            Some((flag, value)) => (flag, Some(value)),
            None => (text, None),
        };
        Some(TrailingWord {
            text,
            flag,
            attached,
        })
    }

    /// Takes a flag's value: the text after its `=`, or else the next word if `accepts` it.
    pub fn take_value(
        &mut self,
        word: TrailingWord<'a>,
        accepts: &dyn Fn(&str) -> bool,
    ) -> Option<&'a str> {
        if word.attached.is_some() {
            return word.attached;
        }
        self.words.next_if(|next| accepts(next)).map(String::as_str)
    }

    /// If `word` is one of the command's own flags, sets it and its value aside for clap and returns true.
    pub fn take_own_flag(&mut self, word: TrailingWord<'a>) -> bool {
        let Some(flag) = self.own_flags.find(word.flag) else {
            return false;
        };
        self.own_words.push(word.text);
        if flag.get_action().takes_values() && word.attached.is_none() {
            self.own_words.extend(self.words.next().map(String::as_str));
        }
        true
    }

    /// Sets aside a flag that clap adds by itself, such as `--help`.
    pub fn leave_to_clap(&mut self, word: TrailingWord<'a>) {
        self.own_words.push(word.text);
    }

    /// Has clap parse the flags that were set aside. Returns `None` if there were none.
    pub fn parse_own_flags<T: clap::FromArgMatches>(self) -> Result<Option<T>, clap::Error> {
        if self.own_words.is_empty() {
            return Ok(None);
        }
        let mut matches = self.own_matches()?;
        T::from_arg_matches_mut(&mut matches).map(Some)
    }

    fn own_matches(self) -> Result<clap::ArgMatches, clap::Error> {
        let OwnFlags { define, command } = self.own_flags;
        let command = command.into_inner().unwrap_or_else(define);
        command.try_get_matches_from(self.own_words)
    }
}
