//! Compares the replacements with SQLite's own functions, on random arguments.

use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::clock::Clock;
use crate::sql::GuardedConnection;

/// Pieces of text, with spaces between them.
type Alphabet = &'static [u8];

/// The type and bytes of the expression's value, or its error.
fn outcome(connection: &Connection, expression: &str) -> String {
    let described = connection.query_row(&format!("SELECT {expression}"), [], |row| {
        let value: ValueRef = row.get_ref(0)?;
        Ok(format!("{value:?}"))
    });
    described.unwrap_or_else(|error| error.to_string())
}

/// Mostly a text of up to `most` pieces, and sometimes a value of another type.
fn argument(rng: &mut Rng, pieces: &[&[u8]], most: usize) -> String {
    let others = ["NULL", "1", "-10", "1.0", "0.1 + 0.2", "1e300", "9e999"];
    let mut bytes = Vec::new();
    for _ in 0..rng.usize(..=most) {
        bytes.extend_from_slice(pieces[rng.usize(..pieces.len())]);
    }
    match rng.u8(..20) {
        0 => others[rng.usize(..others.len())].to_owned(),
        1..=3 => format!("x'{}'", hex::encode(bytes)),
        _ => format!("CAST(x'{}' AS TEXT)", hex::encode(bytes)),
    }
}

#[test]
fn each_replacement_gives_what_sqlites_own_function_gives() {
    let own = Connection::open_in_memory().unwrap();
    let replaced =
        GuardedConnection::new(Connection::open_in_memory().unwrap(), None, Clock::SYSTEM).unwrap();
    replaced.replace_like_and_glob().unwrap();
    let odd = b"a a A 1 . 0 \xC3\xA9 \xC3\x89 \xC3 \xA9 \xFF \xC1\x81 \xED\xA0\x80 \0 % * _ ?";
    let like = b"a a A b % % _ \\ \xC3\xA9";
    let glob = b"a a A c * * ? [ ] ^ - [a-c] [^a] []-a] [c-a] [a-] \xC3\xA9";
    let set = b"a c b - - ] ^";
    let hex = b"a1 0F a - - \xC3\xA9";
    let mut rng = Rng::with_seed(1);
    // Each case is a call, its alphabets, and the most pieces in each argument.
    let calls: [(&str, &[Alphabet], &[usize]); 10] = [
        ("instr(#, #)", &[odd, like], &[8, 2]),
        ("replace(#, #, #)", &[odd, like], &[8, 2, 2]),
        ("trim(#, #)", &[odd, like], &[6, 5]),
        ("ltrim(#, #)", &[odd], &[6, 5]),
        ("rtrim(#, #)", &[odd], &[6, 5]),
        ("unhex(#, #)", &[odd, hex], &[4, 4]),
        ("like(#, #)", &[odd, like], &[4, 4]),
        ("like(#, #, #)", &[odd, like], &[4, 3, 1]),
        ("glob(#, #)", &[odd, glob], &[4, 3]),
        ("glob('[' || # || ']', #)", &[set], &[5, 1]),
    ];
    for (call, alphabets, lengths) in calls {
        for alphabet in alphabets {
            let pieces: Vec<&[u8]> = alphabet.split(|byte| *byte == b' ').collect();
            for _ in 0..5000 {
                let mut expression = call.to_owned();
                for most in lengths {
                    expression = expression.replacen('#', &argument(&mut rng, &pieces, *most), 1);
                }
                let expected = outcome(&own, &expression);
                assert_eq!(outcome(&replaced, &expression), expected, "{expression}");
            }
        }
    }
}
