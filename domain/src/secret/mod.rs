//! The one rule for what a secret is, and how it is masked in whatever is stored, shown, sent or published.
//!
//! A secret is known by its name, as the value of a variable or of a key in a file of settings, or else by its shape.

pub mod guesses;
mod masker;
mod names;
mod shapes;

pub use self::masker::{Kind, Masker, holds_mask, reveal};
pub use self::names::{is_worth_hiding, names_a_secret, secrets_in_settings, secrets_of_variable};
pub use self::shapes::{secrets_in_address, unfinished_length};
