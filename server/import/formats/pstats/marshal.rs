//! Python's marshal format, as far as pstats uses it.

use std::io::Read;
use std::rc::Rc;

use crate::import::read::input::InputStream;
use crate::profile::ImportError;

/// On a type's byte: later values may refer to this one.
pub const KEPT: u8 = 0x80;

#[derive(Clone)]
pub enum Value {
    /// Ends a dictionary.
    End,
    Number(f64),
    Text(Rc<str>),
    /// A tuple, or a dictionary's keys and values in turn.
    Items(Rc<[Value]>),
}

struct Unmarshal<'a> {
    source: &'a mut InputStream,
    kept: Vec<Value>,
    /// Python 2 refers to interned strings by a count of their own.
    interned: Vec<Value>,
}

pub fn damaged() -> ImportError {
    ImportError::unreadable(
        "this pstats file is damaged or cut short; record it again with `python -m cProfile -o FILE`",
    )
}

pub fn read(source: &mut InputStream) -> Result<Value, ImportError> {
    Unmarshal { source, kept: Vec::new(), interned: Vec::new() }.value(8)
}

impl Unmarshal<'_> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], ImportError> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map_err(|error| error.downcast().unwrap_or_else(|_| damaged()))?;
        Ok(bytes)
    }

    fn length(&mut self, is_short: bool) -> Result<u32, ImportError> {
        Ok(if is_short { self.bytes::<1>()?[0].into() } else { u32::from_le_bytes(self.bytes()?) })
    }

    /// `levels_left` is how much deeper it may nest.
    fn value(&mut self, levels_left: u8) -> Result<Value, ImportError> {
        let ([code], levels_left) = (self.bytes()?, levels_left.checked_sub(1).ok_or_else(damaged)?);
        let (kind, slot) = (code & !KEPT, self.kept.len());
        self.kept.extend((code & KEPT != 0).then_some(Value::End));
        let value = match kind {
            b'0' => Value::End,
            b'T' => Value::Number(1.0),
            b'i' => Value::Number(i32::from_le_bytes(self.bytes()?).into()),
            b'I' => Value::Number(i64::from_le_bytes(self.bytes()?) as f64),
            b'g' => Value::Number(f64::from_le_bytes(self.bytes()?)),
            b'l' => {
                let digits = (0..i32::from_le_bytes(self.bytes()?).unsigned_abs())
                    .map(|place| Ok(f64::from(u16::from_le_bytes(self.bytes()?)) * 32768_f64.powf(place.into())));
                Value::Number(digits.sum::<Result<f64, ImportError>>()?)
            }
            b's' | b't' | b'u' | b'a' | b'A' | b'z' | b'Z' => {
                let length = self.length(matches!(kind, b'z' | b'Z'))?;
                Value::Text(String::from_utf8_lossy(&self.source.read_up_to(length.into())?).into())
            }
            b'(' | b')' => Value::Items(
                (0..self.length(kind == b')')?).map(|_| self.value(levels_left)).collect::<Result<_, _>>()?,
            ),
            b'{' => Value::Items(
                std::iter::from_fn(|| Some(self.value(levels_left)).filter(|item| !matches!(item, Ok(Value::End))))
                    .collect::<Result<_, _>>()?,
            ),
            b'r' | b'R' => {
                let index = self.length(false)? as usize;
                if kind == b'r' { &self.kept } else { &self.interned }.get(index).cloned().ok_or_else(damaged)?
            }
            _ => return Err(damaged()),
        };
        self.interned.extend((kind == b't').then(|| value.clone()));
        if code & KEPT != 0 {
            self.kept[slot] = value.clone();
        }
        Ok(value)
    }
}

impl Value {
    pub fn items(&self) -> &[Value] {
        if let Self::Items(items) = self { items } else { &[] }
    }
}
