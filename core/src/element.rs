//! The types that buffers hold.

use septum_lang::{Layout, Scalar, ScalarType};

/// A number, or a struct of numbers declared with [`device_struct!`](crate::device_struct).
pub trait Element: Declared + bytemuck::Pod + Send + Sync {
    /// The type as errors show it.
    const NAME: &'static str;
    /// What is compared with a kernel's declaration.
    const LAYOUT: Layout;
}

/// Limits [`Element`] to the numbers and to `device_struct!`, so that it can gain items later.
pub trait Declared {}

/// An element type as a value, for code that learns its types at run time.
#[derive(Debug, Clone, Copy)]
pub struct ElementInfo {
    pub(crate) layout: Layout,
    size_bytes: usize,
    pub(crate) name: &'static str,
}

impl ElementInfo {
    /// The type `T`.
    pub const fn of<T: Element>() -> Self {
        Self {
            layout: T::LAYOUT,
            size_bytes: size_of::<T>(),
            name: T::NAME,
        }
    }

    /// The type with this layout. `size_bytes` counts only for a struct.
    pub fn new(layout: Layout, size_bytes: usize) -> Self {
        match layout.scalar() {
            Some(scalar) => Self::from(scalar),
            None => Self {
                layout,
                size_bytes: size_bytes.max(1),
                name: "a struct",
            },
        }
    }

    /// What is compared with a kernel's declaration.
    pub fn layout(self) -> Layout {
        self.layout
    }

    /// The size of one element.
    #[inline]
    pub fn size_bytes(self) -> usize {
        self.size_bytes
    }
}

impl From<ScalarType> for ElementInfo {
    fn from(ty: ScalarType) -> Self {
        Self {
            layout: Layout::of(ty),
            size_bytes: ty.size_bytes(),
            name: ty.name(),
        }
    }
}

/// An 8- to 64-bit integer, `f32` or `f64`.
pub trait Number: Element + Into<Scalar> + std::fmt::Debug + PartialOrd + sealed::Sealed {
    /// The type, as a value.
    const TYPE: ScalarType;
}

mod sealed {
    pub trait Sealed {}
}

/// What a field of a device struct can be: a number or an array of numbers.
pub trait FieldType: bytemuck::Pod {
    /// The number type.
    const TYPE: ScalarType;
    /// How many numbers there are.
    const COUNT: usize;
}

impl<T: Number, const N: usize> FieldType for [T; N]
where
    [T; N]: bytemuck::Pod,
{
    const TYPE: ScalarType = T::TYPE;
    const COUNT: usize = N;
}

macro_rules! numbers {
    ($($rust:ident $variant:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Declared for $rust {}

        impl Element for $rust {
            const NAME: &'static str = stringify!($rust);
            const LAYOUT: Layout = Layout::of(ScalarType::$variant);
        }

        impl Number for $rust {
            const TYPE: ScalarType = ScalarType::$variant;
        }

        impl FieldType for $rust {
            const TYPE: ScalarType = ScalarType::$variant;
            const COUNT: usize = 1;
        }
    )*};
}

numbers!(i8 I8, u8 U8, i16 I16, u16 U16, i32 I32, u32 U32, i64 I64, u64 U64, f32 F32, f64 F64);

/// Declares the host's side of a kernel's `STRUCT(...)`. A launch checks that the two have the same
/// fields.
///
/// ```
/// septum_core::device_struct! {
///     /// STRUCT(Cuts, FIELD(f32, pt_min), FIELD(u32, layers, 7));
///     pub struct Cuts {
///         pub pt_min: f32,
///         pub layers: [u32; 7],
///     }
/// }
/// ```
///
/// A struct that would need padding does not compile:
///
/// ```compile_fail
/// septum_core::device_struct! { struct Padded { flag: u8, value: f32 } }
/// ```
#[macro_export]
macro_rules! device_struct {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $ty:ty),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq)]
        #[repr(C)]
        $vis struct $name {
            $($(#[$field_meta])* $field_vis $field: $ty),+
        }

        const _: () = assert!(
            size_of::<$name>() == 0 $(+ size_of::<$ty>())+,
            "a device struct must need no padding"
        );

        // SAFETY: `LAYOUT` compiles only if every field is plain numbers, and the assertion rules
        // out padding.
        unsafe impl $crate::__private::bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl $crate::__private::bytemuck::Pod for $name {}

        impl $crate::__private::Declared for $name {}

        impl $crate::Element for $name {
            const NAME: &'static str = concat!(
                stringify!($name),
                " {",
                $(" ", stringify!($field), ": ", stringify!($ty), ",",)+
                " }"
            );
            const LAYOUT: $crate::lang::Layout = $crate::lang::Layout::STRUCT$(.field(
                stringify!($field),
                <$ty as $crate::__private::FieldType>::TYPE,
                <$ty as $crate::__private::FieldType>::COUNT,
            ))+;
        }
    };
}
