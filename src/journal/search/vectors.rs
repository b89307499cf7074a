//! The passages' vectors as they are stored, and the sketches that pick candidates quickly.

use rusqlite::Connection;

use super::document::PASSAGE_BITS;
use crate::error::Result;

/// An embedding with one byte for each dimension. Only its direction matters.
pub struct QuantizedVector(pub(super) Vec<u8>);

impl QuantizedVector {
    pub fn new(numbers: &[f32]) -> Self {
        let largest = numbers.iter().fold(f32::MIN_POSITIVE, |largest, number| {
            largest.max(number.abs())
        });
        Self(
            numbers
                .iter()
                .map(|number| ((number / largest * 127.0).round() as i8).cast_unsigned())
                .collect(),
        )
    }

    /// The empty vector, which stands for a passage that the service refuses, so that it is not
    /// sent again.
    pub fn none() -> Self {
        Self(Vec::new())
    }

    pub fn dimensions(&self) -> usize {
        self.0.len()
    }

    /// The cosine of the angle to `other`, times this vector's length.
    pub(super) fn likeness(&self, other: &[u8]) -> f32 {
        let mut product = 0;
        let mut square = 1;
        for (own, other) in self.0.iter().zip(other) {
            let other = i32::from(other.cast_signed());
            product += i32::from(own.cast_signed()) * other;
            square += other * other;
        }
        product as f32 / (square as f32).sqrt()
    }
}

/// The sign of each dimension, in whole 64-bit words. Vectors that are alike differ in few of them.
pub(super) fn sketch(vector: &[u8]) -> impl Iterator<Item = u64> {
    vector.chunks(64).map(|part| {
        part.iter()
            .fold(0, |bits, number| bits << 1 | u64::from(number >> 7))
    })
}

/// Stores the sketches of all of a document's passages in one row, so that a search reads an eighth
/// of the bytes, in few rows.
pub(super) fn sketch_document(connection: &Connection, id: i64) -> Result<()> {
    let mut bits = Vec::new();
    each_vector(connection, id, |_, vector| {
        bits.extend(sketch(vector).flat_map(u64::to_le_bytes))
    })?;
    connection
        .prepare_cached("REPLACE INTO search_sketches VALUES (?, ?)")?
        .execute((id, bits))?;
    Ok(())
}

/// Calls `visit` with the number and the vector of each of a document's passages that has one.
pub(super) fn each_vector(
    connection: &Connection,
    id: i64,
    mut visit: impl FnMut(usize, &[u8]),
) -> Result<()> {
    let mut select = connection.prepare_cached(
        "SELECT id - ?1, vector FROM search_passages WHERE id >= ?1 AND id < ?2 AND length(vector) > 0",
    )?;
    let mut rows = select.query([id << PASSAGE_BITS, (id + 1) << PASSAGE_BITS])?;
    while let Some(row) = rows.next()? {
        visit(
            row.get::<_, u32>(0)? as usize,
            row.get_ref(1)?.as_bytes().unwrap_or_default(),
        );
    }
    Ok(())
}
