//! The driver's handles. Any thread may use one, and none owns its object.

macro_rules! handles {
    ($($name:ident)*) => {$(
        /// It is passed as the pointer that it is.
        #[repr(transparent)]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub(crate) struct $name(pub u64);
    )*};
}

handles! {
    StreamHandle
    EventHandle
    ModuleHandle
    FunctionHandle
    GraphHandle
    NodeHandle
    ExecutableHandle
}
