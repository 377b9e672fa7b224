//! Finds pieces of keys in text.
//!
//! Every journal line passes through here, often in a debug build. So the text is only sampled: a
//! few bytes are hashed at intervals so short that every piece contains a sample.

use std::{collections::HashMap, ops::Range, sync::Arc};

/// This many bytes of a key are a leak.
pub const PIECE: usize = 12;
/// A key that is shorter than a piece is found only whole, and one shorter than this not at all.
pub const SHORTEST: usize = 8;
const SAMPLE: usize = 4;
const STEP: usize = SHORTEST - SAMPLE + 1;

/// A key, and a position in it.
type KeyPosition = (Arc<[u8]>, usize);

#[derive(Default)]
pub struct Pieces {
    /// Where the keys have a sample with each hash.
    places: HashMap<u16, Vec<KeyPosition>>,
    /// Whether `places` has each hash, as a table that is much quicker to look up.
    has_hash: Vec<bool>,
}

impl Pieces {
    pub fn add(&mut self, key: &str) {
        if key.len() < SHORTEST {
            return;
        }
        let key: Arc<[u8]> = key.as_bytes().into();
        if self.has_hash.is_empty() {
            self.has_hash = vec![false; 1 << u16::BITS];
        }
        for at in 0..=key.len() - SAMPLE {
            let hash = hash_sample(&key, at);
            self.has_hash[usize::from(hash)] = true;
            self.places.entry(hash).or_default().push((key.clone(), at));
        }
    }

    /// The ranges of `text` that are pieces of a key, in order. Adjacent ones are merged.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        if self.places.is_empty() {
            return Vec::new();
        }
        let (has_hash, mut found) = (&self.has_hash[..], Vec::new());
        let (mut at, mut covered) = (0, 0);
        while at + SAMPLE <= text.len() {
            let hash = hash_sample(text, at);
            // A piece that starts this far inside another adds nothing, or meets a later sample.
            if has_hash[hash as usize] && at + PIECE > covered {
                for piece in self.places[&hash].iter().filter_map(|it| piece_at(text, at, it)) {
                    covered = covered.max(piece.end);
                    found.push(piece);
                }
            }
            at += STEP;
        }
        found.sort_by_key(|piece| piece.start);
        found.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        found
    }
}

/// Hashes the sample at `at`, ignoring case.
fn hash_sample(bytes: &[u8], at: usize) -> u16 {
    let sample = (bytes[at] as u64) << 24
        | (bytes[at + 1] as u64) << 16
        | (bytes[at + 2] as u64) << 8
        | bytes[at + 3] as u64;
    (((sample | 0x2020_2020) * 0x9e37_79b1) >> 24) as u16
}

/// The range around `at` that matches the key around its position, if it is long enough to be a
/// leak.
fn piece_at(text: &[u8], at: usize, (key, position): &KeyPosition) -> Option<Range<usize>> {
    let same = |(a, b): &(&u8, &u8)| a.eq_ignore_ascii_case(b);
    let before =
        text[..at].iter().rev().zip(key[..*position].iter().rev()).take_while(same).count();
    let after = text[at..].iter().zip(&key[*position..]).take_while(same).count();
    (before + after >= PIECE.min(key.len())).then_some(at - before..at + after)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With few letters, pieces overlap and repeat in every way.
    #[test]
    fn it_finds_what_a_search_at_every_position_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |lengths: Range<usize>| -> String {
            (0..random.usize(lengths)).map(|_| ['a', 'A', 'b'][random.usize(..3)]).collect()
        };
        for _ in 0..500 {
            let (keys, text) = ([text(8..14), text(8..60)], text(0..300));
            let mut expected = vec![false; text.len()];
            let mut pieces = Pieces::default();
            for key in &keys {
                pieces.add(key);
                let length = PIECE.min(key.len());
                for (at, window) in text.as_bytes().windows(length).enumerate() {
                    if key.as_bytes().windows(length).any(|it| it.eq_ignore_ascii_case(window)) {
                        expected[at..at + length].fill(true);
                    }
                }
            }
            let mut found = vec![false; text.len()];
            pieces.find(text.as_bytes()).into_iter().for_each(|piece| found[piece].fill(true));
            assert_eq!(found, expected, "{keys:?} in {text}");
        }
    }
}
