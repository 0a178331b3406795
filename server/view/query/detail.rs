//! Detail levels. The declaration of an object is the one place that says where a field belongs.

use serde::{Deserialize, Deserializer, Serialize};

use crate::choices::choices;

choices!(#[derive(Default, PartialOrd)] Detail { Basic = "basic", #[default] Normal = "normal", Verbose = "verbose", });

/// A field that replies have from level `LEVEL` up.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Field<const LEVEL: u8, T>(pub Option<T>);

/// A field that is `null` is not absent.
impl<'de, const LEVEL: u8, T: Deserialize<'de>> Deserialize<'de> for Field<LEVEL, T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::deserialize(input).map(|value| Self(Some(value)))
    }
}

impl<const LEVEL: u8, T> Field<LEVEL, T> {
    pub fn absent() -> Self {
        Self(None)
    }

    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }
}

impl<const LEVEL: u8> Field<LEVEL, Option<String>> {
    pub fn text(&self) -> Option<&str> {
        self.0.as_ref()?.as_deref()
    }
}

impl Detail {
    /// Computes a field only if this level has it. The field's declared type says which that is.
    pub fn field<const LEVEL: u8, T>(self, value: impl FnOnce() -> T) -> Field<LEVEL, T> {
        Field((self as u8 >= LEVEL).then(value))
    }

    /// [`Self::field`], for a value whose making can fail.
    pub fn try_field<const LEVEL: u8, T, E>(self, value: impl FnOnce() -> Result<T, E>) -> Result<Field<LEVEL, T>, E> {
        (self as u8 >= LEVEL).then(value).transpose().map(Field)
    }

    /// [`Self::field`], for a field that is absent where it has no value.
    pub fn optional_field<const LEVEL: u8, T>(self, value: impl FnOnce() -> Option<T>) -> Field<LEVEL, T> {
        Field((self as u8 >= LEVEL).then(value).flatten())
    }
}

/// Declares an object of a reply, with its fields by level.
macro_rules! leveled {
    (
        $(#[$meta:meta])*
        $name:ident {
            basic { $($(#[$basic_meta:meta])* $basic:ident: $basic_type:ty,)* }
            normal { $($(#[$normal_meta:meta])* $normal:ident: $normal_type:ty,)* }
            verbose { $($(#[$verbose_meta:meta])* $verbose:ident: $verbose_type:ty,)* }
        }
    ) => {
        #[derive(serde::Serialize, utoipa::ToSchema)]
        $(#[$meta])*
        pub struct $name {
            $($(#[$basic_meta])* pub $basic: $basic_type,)*
            $(
                /// From the level `normal`.
                $(#[$normal_meta])*
                #[serde(default = "crate::view::query::detail::Field::absent")]
                #[serde(skip_serializing_if = "crate::view::query::detail::Field::is_absent")]
                #[schema(value_type = $normal_type, required = false)]
                pub $normal: crate::view::query::detail::Field<1, $normal_type>,
            )*
            $(
                /// At the level `verbose`.
                $(#[$verbose_meta])*
                #[serde(default = "crate::view::query::detail::Field::absent")]
                #[serde(skip_serializing_if = "crate::view::query::detail::Field::is_absent")]
                #[schema(value_type = $verbose_type, required = false)]
                pub $verbose: crate::view::query::detail::Field<2, $verbose_type>,
            )*
        }
    };
}
pub(crate) use leveled;
