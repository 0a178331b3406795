//! Reads a time from its digits. Microseconds since 1970 would lose their nanoseconds in an `f64`.

/// `text` times ten to the `power`, rounded to a whole number.
pub fn scaled(text: &str, power: i32) -> Option<i64> {
    scaled_plain(text, power).or_else(|| scaled_general(text, power))
}

/// Nearly every time is plain digits with a short fraction, which needs no wide arithmetic. `None` for any other text.
fn scaled_plain(text: &str, power: i32) -> Option<i64> {
    // Any number of 18 digits fits in an `i64`.
    if text.len() > 18 {
        return None;
    }
    let first_eight = text.as_bytes().first_chunk().and_then(eight_digits);
    let (mut digits, mut point) = (first_eight.unwrap_or(0), None);
    for (at, byte) in text.bytes().enumerate().skip(if first_eight.is_some() { 8 } else { 0 }) {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() && at > 0 => point = Some(at),
            _ => return None,
        }
    }
    let last = text.len().checked_sub(1)?;
    let missing_zeros = u32::try_from(power - point.map_or(0, |point| last - point) as i32).ok()?;
    digits.checked_mul(10_i64.checked_pow(missing_zeros)?)
}

/// Joins the digits in pairs, and then in fours, within one word.
fn eight_digits(text: &[u8; 8]) -> Option<i64> {
    let digits = text.iter().all(u8::is_ascii_digit).then(|| u64::from_le_bytes(*text) & 0x0f0f_0f0f_0f0f_0f0f)?;
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32)) as i64)
}

/// Also reads a sign, an exponent, and a fraction that has to be rounded.
fn scaled_general(text: &str, power: i32) -> Option<i64> {
    let (is_negative, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    let (mut value, mut power, mut digits, mut in_fraction) = (0_i128, power, 0, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'0'..=b'9' if value < 10_i128.pow(30) => {
                (value, digits) = (value * 10 + i128::from(byte - b'0'), digits + 1);
                power -= i32::from(in_fraction);
            }
            b'0'..=b'9' if in_fraction => {}
            b'.' if !in_fraction => in_fraction = true,
            b'e' | b'E' => {
                power += i32::from(text[at + 1..].parse::<i16>().ok()?);
                break;
            }
            _ => return None,
        }
    }
    let value = match 10_i128.checked_pow(power.unsigned_abs()) {
        _ if digits == 0 => return None,
        _ if power == 0 => value,
        Some(factor) if power < 0 => (value + factor / 2) / factor,
        None if power < 0 => 0,
        factor => value.checked_mul(factor?)?,
    };
    i64::try_from(if is_negative { -value } else { value }).ok()
}
