//! Combines the flags that stood before a name with those that followed it, which clap parses separately.

pub trait MergeFlags {
    fn merge(&mut self, later: Self);
}

/// A switch is on if either side gave it.
impl MergeFlags for bool {
    fn merge(&mut self, later: Self) {
        *self |= later;
    }
}

/// The later value wins.
impl<T> MergeFlags for Option<T> {
    fn merge(&mut self, later: Self) {
        if later.is_some() {
            *self = later;
        }
    }
}

/// A flag that may be repeated keeps the values of both sides.
impl<T> MergeFlags for Vec<T> {
    fn merge(&mut self, later: Self) {
        self.extend(later);
    }
}

/// Declares a struct of flags, and derives `clap::Args` and `MergeFlags` for it.
macro_rules! mergeable_flags {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        #[derive(clap::Args)]
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl $crate::cli::flags::merge::MergeFlags for $name {
            fn merge(&mut self, later: Self) {
                $($crate::cli::flags::merge::MergeFlags::merge(&mut self.$field, later.$field);)*
            }
        }
    };
}

pub(in crate::cli) use mergeable_flags;
