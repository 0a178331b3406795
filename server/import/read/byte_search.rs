//! Finds bytes that come every few dozen places. There, a call of `memchr` for each costs more than the search.

use wide::u8x16;

const LANES: usize = 16;
const WINDOW: usize = u64::BITS as usize;

/// The places in `text`, from `start` on, that hold one of the `wanted` bytes, none of which may be NUL.
pub fn offsets_of<const N: usize>(wanted: [u8; N], text: &[u8], start: usize) -> Places<'_, N> {
    let mut places = Places { text, wanted: wanted.map(u8x16::splat), window_start: 0, matches: 0 };
    places.skip_to(start);
    places
}

pub struct Places<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8x16; N],
    window_start: usize,
    /// A bit for each match in the window that has not been given yet.
    matches: u64,
}

impl<const N: usize> Places<'_, N> {
    #[inline]
    pub fn skip_to(&mut self, start: usize) {
        let rest = self.text.get(start..).unwrap_or_default();
        self.window_start = start;
        self.matches =
            rest.first_chunk().map_or_else(|| self.matches_in(&padded(rest)), |window| self.matches_in(window));
    }

    #[inline(always)]
    fn matches_in(&self, window: &[u8; WINDOW]) -> u64 {
        let mut matches = 0;
        for (index, &lanes) in window.as_chunks::<LANES>().0.iter().enumerate() {
            let lanes = u8x16::from_array(lanes);
            let found = self.wanted.iter().fold(u8x16::ZERO, |found, &byte| found | lanes.simd_eq(byte));
            matches |= u64::from(found.to_bitmask()) << (index * LANES);
        }
        matches
    }
}

impl<const N: usize> Iterator for Places<'_, N> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.matches == 0 {
            if self.window_start + WINDOW >= self.text.len() {
                return None;
            }
            self.skip_to(self.window_start + WINDOW);
        }
        let place = self.window_start + self.matches.trailing_zeros() as usize;
        self.matches &= self.matches - 1;
        Some(place)
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; WINDOW] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}

/// The first byte that a JSON string treats specially: a quote, a backslash or a control character. The last few bytes of
/// `text` are not searched.
#[inline(always)]
pub fn first_special_in_string(text: &[u8]) -> Option<usize> {
    first_where(text, |lanes| {
        let is_control = (lanes & u8x16::splat(0xe0)).simd_eq(u8x16::ZERO);
        lanes.simd_eq(u8x16::splat(b'"')) | lanes.simd_eq(u8x16::splat(b'\\')) | is_control
    })
}

/// The last few bytes of `text` are not searched.
#[inline(always)]
pub fn first_non_digit(text: &[u8]) -> Option<usize> {
    first_where(text, |lanes| {
        let value = lanes - u8x16::splat(b'0');
        value.max(u8x16::splat(10)).simd_eq(value)
    })
}

#[inline(always)]
fn first_where(text: &[u8], test: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    let mut start = 0;
    loop {
        let found = test(u8x16::from_array(*text.get(start..)?.first_chunk()?)).to_bitmask();
        if found != 0 {
            return Some(start + found.trailing_zeros() as usize);
        }
        start += LANES;
    }
}
