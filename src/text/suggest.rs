//! Finds what a mistyped word was meant to be.

pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    closest_among(typed, &mut candidates.into_iter())
}

/// With `dyn`, this body is compiled once, and not for each of the many callers.
fn closest_among<'a>(
    typed: &str,
    candidates: &mut dyn Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    let typed = plain(typed);
    let tolerance = typed.chars().count().div_ceil(4).clamp(1, 3);
    candidates
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&typed, &plain(candidate)), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

pub fn did_you_mean<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    closest(typed, candidates).map(|candidate| format!("did you mean `{candidate}`?"))
}
