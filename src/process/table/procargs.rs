//! Parses what the sysctl `KERN_PROCARGS2` of macOS says about a process.

/// Returns the process's `NAME=value` strings.
///
/// `bytes` holds the number of arguments, the program's path, some NULs as padding, the arguments, and the environment.
/// Each string ends in a NUL.
pub fn environment(bytes: &[u8]) -> Vec<&[u8]> {
    let Some((count, strings)) = bytes.split_first_chunk() else {
        return Vec::new();
    };
    let argument_count = u32::from_ne_bytes(*count) as usize;
    strings
        .split(|byte| *byte == 0)
        .skip(1)
        .skip_while(|padding| padding.is_empty())
        .skip(argument_count)
        .take_while(|variable| !variable.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_count(count: u32, strings: &str) -> Vec<u8> {
        [&count.to_ne_bytes(), strings.as_bytes()].concat()
    }

    #[test]
    fn an_argument_is_never_taken_for_a_variable() {
        let bytes = with_count(3, "/bin/x\0\0\0x\0\0A=argument\0B=1\0C=2 3\0\0ptr_munge=\0");
        assert_eq!(environment(&bytes), [&b"B=1"[..], b"C=2 3"]);
    }

    #[test]
    fn a_hidden_environment_or_a_short_answer_gives_no_variables() {
        assert!(environment(&with_count(2, "/bin/sleep\0\0sleep\x00300\0")).is_empty());
        assert!(environment(&with_count(9, "/bin/x")).is_empty());
        assert!(environment(&[1, 0]).is_empty());
    }
}
