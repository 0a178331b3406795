//! Finds bytes that come every few dozen places. There, a call of `memchr` for each costs more than the search.

use wide::u8x16;

const LANES: usize = 16;
const WINDOW: usize = u64::BITS as usize;

/// The places in `text` that hold one of the `wanted` bytes, none of which may be NUL.
#[inline]
pub fn places_of<const N: usize>(wanted: [u8; N], text: &[u8]) -> impl Iterator<Item = usize> {
    let wanted = wanted.map(u8x16::splat);
    let (windows, rest) = text.as_chunks::<WINDOW>();
    let mut last_window = [0; WINDOW];
    last_window[..rest.len()].copy_from_slice(rest);
    // A bit for each match in the window before `next_window` that has not been given yet.
    let (mut matches, mut next_window) = (0_u64, 0);
    std::iter::from_fn(move || {
        while matches == 0 {
            if next_window > windows.len() {
                return None;
            }
            matches = matches_in(windows.get(next_window).unwrap_or(&last_window), &wanted);
            next_window += 1;
        }
        let place = (next_window - 1) * WINDOW + matches.trailing_zeros() as usize;
        matches &= matches - 1;
        Some(place)
    })
}

#[inline]
fn matches_in<const N: usize>(window: &[u8; WINDOW], wanted: &[u8x16; N]) -> u64 {
    let mut matches = 0;
    for (index, &lanes) in window.as_chunks::<LANES>().0.iter().enumerate() {
        let found = wanted.iter().fold(u8x16::ZERO, |found, &byte| found | u8x16::from_array(lanes).simd_eq(byte));
        matches |= u64::from(found.to_bitmask()) << (index * LANES);
    }
    matches
}
