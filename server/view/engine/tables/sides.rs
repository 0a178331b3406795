//! A comparison has two sides: the main profile and its base. Any other view has only the main one.

use std::ops::{Add, AddAssign, Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SideId {
    Main,
    Base,
}

/// A value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BySide<T = f64> {
    pub main: T,
    pub base: T,
}

impl<T> Index<SideId> for BySide<T> {
    type Output = T;

    #[inline]
    fn index(&self, side: SideId) -> &T {
        match side {
            SideId::Main => &self.main,
            SideId::Base => &self.base,
        }
    }
}

impl<T> IndexMut<SideId> for BySide<T> {
    #[inline]
    fn index_mut(&mut self, side: SideId) -> &mut T {
        match side {
            SideId::Main => &mut self.main,
            SideId::Base => &mut self.base,
        }
    }
}

impl BySide {
    /// How much the weight grew from the base to the main profile.
    pub fn change(self) -> f64 {
        self.main - self.base
    }

    pub fn with_base_scaled(self, scale: f64) -> Self {
        Self { main: self.main, base: self.base * scale }
    }
}

impl Add for BySide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { main: self.main + other.main, base: self.base + other.base }
    }
}

impl AddAssign for BySide {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
